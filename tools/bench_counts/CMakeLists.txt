add_executable(count_instructions count_instructions.c job.c)
target_link_libraries(count_instructions PRIVATE ucc Threads::Threads)
# Keeps the dynamic linker out of the count.
target_link_options(count_instructions PRIVATE LINKER:-z,now)

add_executable(count_lines count_lines.c job.c)
target_link_libraries(count_lines PRIVATE tutti_static)
