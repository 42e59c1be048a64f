add_library(simulator OBJECT link.c network.cpp scheduler.cpp simulator.cpp stand_ins.cpp)
target_include_directories(simulator PUBLIC ${PROJECT_SOURCE_DIR}/test)
set_property(SOURCE link.c PROPERTY INCLUDE_DIRECTORIES $<TARGET_PROPERTY:tutti_component,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(simulator PUBLIC tutti_static)
target_compile_options(simulator PRIVATE -O2 PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-std=gnu++17>)
foreach(name malloc calloc realloc aligned_alloc strdup free clock_gettime sched_yield gethostname anonymous_file
             topo_query calibration_get step_run_local exec_reductions oob_test shared_table_new shared_table_seal
             shared_table_release)
  target_link_options(simulator INTERFACE LINKER:--wrap=${name})
endforeach()

add_executable(simulator_test simulator_test.cpp control_test.cpp scale_test.cpp)
target_link_libraries(simulator_test PRIVATE simulator GTest::gtest_main)
target_compile_options(simulator_test PRIVATE -Wno-dangling-else)
add_test(NAME simulator COMMAND simulator_test --gtest_filter=-Scale.Of4096Ranks:Scale.Of16384Ranks)
set_tests_properties(simulator PROPERTIES TIMEOUT 120)
add_test(NAME simulator.many_ranks COMMAND simulator_test --gtest_filter=Scale.Of4096Ranks:Scale.Of16384Ranks)
set_tests_properties(simulator.many_ranks PROPERTIES TIMEOUT 1800 LABELS long RUN_SERIAL ON)

add_executable(simulate_bounds bounds.cpp)
target_link_libraries(simulate_bounds PRIVATE simulator)
add_executable(simulate_reproducible reproducible.cpp)
target_link_libraries(simulate_reproducible PRIVATE simulator)
