# The scripts build the programs in mpi/ themselves, once for each MPI.
add_library(bench_harness STATIC harness/job.c)
target_include_directories(bench_harness PRIVATE ${PROJECT_SOURCE_DIR}/api ${PROJECT_BINARY_DIR}/api)
target_compile_definitions(bench_harness PUBLIC _GNU_SOURCE)
target_link_libraries(bench_harness PUBLIC Threads::Threads)

# benchmark(NAME LIBRARY SOURCE...)
function(benchmark name library)
  list(TRANSFORM ARGN PREPEND programs/)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE bench_harness ${library})
endfunction()

benchmark(bench_copies tutti_static copies.c)
benchmark(bench_kernels tutti_static kernels.c)
benchmark(bench_late ucc late.c)
benchmark(bench_reproducible "ucc;m" reproducible.c)
benchmark(bench_tags ucc tags.c)
benchmark(bench_teams ucc teams.c)
benchmark(bench_views ucc views.c views_on_tutti.c)
benchmark(count_lines tutti_static count_lines.c)
benchmark(count_traffic tutti_static count_traffic.c traffic.c)
# Nothing in it calls the registry, which registers the components and their settings as it loads.
target_link_options(count_traffic PRIVATE LINKER:--undefined=components_allowed)
benchmark(count_instructions ucc count_instructions.c)
# Keeps the dynamic linker out of the count.
target_link_options(count_instructions PRIVATE LINKER:-z,now)

if(TUTTI_WITH_CUDA)
  benchmark(bench_cuda tutti_static cuda.cu)
  set_target_properties(bench_cuda PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
