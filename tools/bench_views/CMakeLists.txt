# `compare` builds the same benchmark with with_mpi.c for each MPI.
add_executable(bench_views bench_views.c with_tutti.c)
target_link_libraries(bench_views PRIVATE ucc)
