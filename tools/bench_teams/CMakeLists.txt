add_executable(bench_teams main.c ../bench_tags/ranks.c)
target_compile_definitions(bench_teams PRIVATE _GNU_SOURCE)
target_link_libraries(bench_teams PRIVATE ucc Threads::Threads)
