add_executable(soak soak.cpp)
target_link_libraries(soak PRIVATE harness harness_faults)

# soak_test(NAME LABEL PART...). The program is named so that the sanitizer pass builds it.
function(soak_test name label)
  add_test(NAME soak.${name} COMMAND ${PROJECT_SOURCE_DIR}/tools/dev/soak --short --program $<TARGET_FILE:soak> ${ARGN})
  set_tests_properties(soak.${name} PROPERTIES TIMEOUT 300 LABELS "${label}" SKIP_RETURN_CODE 77)
endfunction()

soak_test(kills namespaces kills cuts)
soak_test(exits namespaces exits slow)
soak_test(faults sanitize faults)
soak_test(steady "" steady)
