add_executable(bench_tags main.c ranks.c)
target_compile_definitions(bench_tags PRIVATE _GNU_SOURCE)
target_link_libraries(bench_tags PRIVATE ucc Threads::Threads)
