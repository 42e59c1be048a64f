add_executable(intercept_chain chain.c)
add_executable(intercept_workload workload.c)
add_library(intercept_wrapper MODULE wrapper.c)
foreach(target intercept_chain intercept_workload intercept_wrapper)
  target_link_libraries(${target} PRIVATE ucc Threads::Threads)
endforeach()

# Tools need the headers alone.
add_library(intercept_echo MODULE echo.c)
add_library(intercept_deadline MODULE ${PROJECT_SOURCE_DIR}/docs/examples/tools/deadline.c)
foreach(target intercept_echo intercept_deadline)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/api)
endforeach()

add_test(NAME intercept_chain COMMAND intercept_chain)
set_tests_properties(intercept_chain PROPERTIES TIMEOUT 30 LABELS sanitize)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(paths RUN=$<TARGET_FILE:tutti_run> WORKLOAD=$<TARGET_FILE:intercept_workload> LIBRARY=$<TARGET_SONAME_FILE:ucc>
          WRAPPER=$<TARGET_FILE:intercept_wrapper> ECHO=$<TARGET_FILE:intercept_echo>
          DEADLINE=$<TARGET_FILE:intercept_deadline> PEERS=${PROJECT_SOURCE_DIR}/tools/dev/peers)
foreach(group Loading Observers OpenMpi)
  string(TOLOWER intercept_${group} name)
  add_test(NAME ${name} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_tools.py ${group})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120 SKIP_RETURN_CODE 77 ENVIRONMENT "${paths}")
endforeach()
set_tests_properties(intercept_observers PROPERTIES LABELS "sanitize;threads")
set_tests_properties(intercept_openmpi PROPERTIES LABELS conda TIMEOUT 600)
