add_executable(soak soak.cpp)
target_link_libraries(soak PRIVATE harness harness_faults)
