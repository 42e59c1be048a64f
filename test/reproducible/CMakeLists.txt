find_library(MPFR mpfr REQUIRED)
add_library(mpfr_reference OBJECT reference.cpp)
target_include_directories(mpfr_reference PRIVATE $<TARGET_PROPERTY:ucc,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(mpfr_reference PUBLIC ${MPFR})

# Another --gtest_random_seed gives other trials.
function(reproducible_test name library)
  add_executable(reproducible_${name} ${name}_test.cpp)
  target_link_libraries(reproducible_${name} PRIVATE mpfr_reference ${library} GTest::gtest_main)
  add_test(NAME reproducible.${name} COMMAND reproducible_${name} --gtest_random_seed=1)
  set_tests_properties(reproducible.${name} PROPERTIES TIMEOUT 180 ${ARGN})
endfunction()

reproducible_test(kernels tutti_static LABELS sanitize_long)
reproducible_test(jobs harness LABELS sanitize_long)
reproducible_test(simulated simulator)
