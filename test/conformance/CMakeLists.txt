# The work is in the harness and the library, so the tests themselves are built for speed of compilation.
add_library(suite_main OBJECT main.cpp)
target_link_libraries(suite_main PUBLIC harness GTest::gtest)
target_compile_options(suite_main PUBLIC -O0)

add_executable(conformance collectives_test.cpp errors_test.cpp lifecycle_test.cpp matching_test.cpp requests_test.cpp)
target_link_libraries(conformance PRIVATE suite_main harness_faults)

# conformance_test(NAME CONFIGURATION FILTER [LABELS...])
function(conformance_test name configuration filter)
  add_test(NAME conformance.${name} COMMAND conformance --config=${configuration} --gtest_filter=${filter})
  set_tests_properties(conformance.${name} PROPERTIES TIMEOUT 240 LABELS "${ARGN}")
endfunction()

conformance_test(shm shm -Large.*:Threads.* sanitize)
