add_executable(admission_test admission_test.cpp)
target_link_libraries(admission_test PRIVATE harness GTest::gtest_main)
add_test(NAME admission COMMAND admission_test)
set_tests_properties(admission PROPERTIES TIMEOUT 120 LABELS "ci;sanitize_long")
