add_executable(failure containers_test.cpp death_test.cpp)
target_link_libraries(failure PRIVATE suite_main)
