add_executable(conformance main.cpp collectives_test.cpp lifecycle_test.cpp matching_test.cpp requests_test.cpp)
target_link_libraries(conformance PRIVATE harness harness_faults GTest::gtest)
# The work is in the harness and the library.
target_compile_options(conformance PRIVATE -O0)

# conformance_test(NAME CONFIGURATION FILTER [LABELS...])
function(conformance_test name configuration filter)
  add_test(NAME conformance.${name} COMMAND conformance --config=${configuration} --gtest_filter=${filter})
  set_tests_properties(conformance.${name} PROPERTIES TIMEOUT 240 LABELS "${ARGN}")
endfunction()

conformance_test(shm shm -Large.*:Threads.* sanitize)
