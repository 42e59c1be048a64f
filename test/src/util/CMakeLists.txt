add_executable(config_test config_test.cpp tables.c)
target_link_libraries(config_test PRIVATE tutti_static GTest::gtest_main)
add_test(NAME config COMMAND config_test)
set_tests_properties(config PROPERTIES TIMEOUT 60 LABELS "sanitize;threads")
