add_executable(chunks_test chunks_test.c)
target_link_libraries(chunks_test PRIVATE tutti_static)
add_test(NAME shm_chunks COMMAND chunks_test)
set_tests_properties(shm_chunks PROPERTIES TIMEOUT 60 LABELS sanitize)
