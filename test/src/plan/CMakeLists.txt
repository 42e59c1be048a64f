add_executable(plan_test checker.cpp cluster.cpp scenario.cpp plan_test.cpp levels_test.cpp executor_test.cpp choice_test.cpp)
target_link_libraries(plan_test PRIVATE tutti_static GTest::gtest_main)
target_compile_options(plan_test PRIVATE -std=gnu++17) # clang-tidy 14 assumes C++14
# Nothing here calls the registry, which registers the components and their settings as it loads.
target_link_options(plan_test PRIVATE LINKER:--undefined=components_allowed)
# The test stands in for malloc, under the pool and beside it.
target_link_options(plan_test PRIVATE LINKER:--wrap=tutti_component_pool_allocate,--wrap=malloc,--wrap=calloc)
if(NOT TUTTI_SANITIZE)
  set_source_files_properties(checker.cpp PROPERTIES COMPILE_OPTIONS -O2)
endif()

add_test(NAME plan_checks COMMAND plan_test --gtest_filter=Plans.*-*1000Ranks:*ThousandsOfRanks)
add_test(NAME plan_checks.many_ranks COMMAND plan_test --gtest_filter=Plans.*1000Ranks:Plans.*ThousandsOfRanks)
set_tests_properties(plan_checks.many_ranks PROPERTIES TIMEOUT 300 LABELS long)
add_test(NAME plan_checks.levels COMMAND plan_test --gtest_filter=Levels.*-*Sweep*)
add_test(NAME plan_checks.levels_sweep COMMAND plan_test --gtest_filter=Levels.*Sweep*)
set_tests_properties(plan_checks.levels_sweep PROPERTIES TIMEOUT 600 LABELS long)
add_test(NAME plan_executor COMMAND plan_test --gtest_filter=Executor.*:Choice.*:Tune.*)
set_tests_properties(plan_checks plan_checks.levels plan_executor PROPERTIES TIMEOUT 200)
set_tests_properties(plan_executor PROPERTIES LABELS sanitize_long)

tutti_add_python_test(tutti_tune tutti_tune_test.py)
set_tests_properties(plan_checks PROPERTIES COST 50)
