add_executable(hier_test hier_test.cpp)
target_link_libraries(hier_test PRIVATE harness GTest::gtest_main)
add_test(NAME hier COMMAND hier_test)
set_tests_properties(hier PROPERTIES TIMEOUT 180 LABELS sanitize_long)

tutti_add_python_test(hier.ucc_info info_test.py)
