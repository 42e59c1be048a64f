add_executable(config_test config_test.cpp tables.c)
target_link_libraries(config_test PRIVATE tutti_static GTest::gtest_main)
target_compile_options(config_test PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-std=gnu++17>) # clang-tidy 14 assumes C++14
add_test(NAME config COMMAND config_test)
set_tests_properties(config PROPERTIES TIMEOUT 60 LABELS "sanitize;threads")
