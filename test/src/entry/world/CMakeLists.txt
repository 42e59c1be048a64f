add_executable(world_program world_program.c)
target_link_libraries(world_program PRIVATE ucc)

add_library(spoil_result MODULE spoil_result.c)
target_link_libraries(spoil_result PRIVATE ucc)
set_target_properties(spoil_result PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

tutti_add_python_test(tutti_run tutti_run_test.py LABELS sanitize)

set(program WORLD_PROGRAM=$<TARGET_FILE:world_program>)
tutti_add_python_test(world world_test.py CASES Alone UnderTuttiRun LABELS sanitize ENVIRONMENT ${program})
if(TARGET tutti_pmix)
  tutti_add_python_test(world_system_mpirun world_test.py CASES UnderSystemMpirun ENVIRONMENT ${program})
  tutti_add_python_test(world_conda_mpirun world_test.py CASES UnderCondaMpirun LABELS conda ENVIRONMENT ${program})
  tutti_add_python_test(world_across_hosts world_test.py CASES AcrossHosts LABELS conda namespaces
                        ENVIRONMENT ${program})
endif()

tutti_add_python_test(perftest perftest_test.py CASES Collectives Interface)
tutti_add_python_test(perftest_checks perftest_test.py CASES Checks ENVIRONMENT SPOILER=$<TARGET_FILE:spoil_result>)
