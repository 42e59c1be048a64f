find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME ucc_info COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_ucc_info.py)
set_tests_properties(ucc_info PROPERTIES TIMEOUT 60 ENVIRONMENT "PROGRAM=$<TARGET_FILE:ucc_info>;CC=${CMAKE_C_COMPILER}")

add_test(NAME settings_doc COMMAND ${CMAKE_COMMAND} -DUCC_INFO=$<TARGET_FILE:ucc_info>
         -DPAGE=${PROJECT_SOURCE_DIR}/docs/settings-table.md -P ${PROJECT_SOURCE_DIR}/tools/ucc_info/settings_doc.cmake)
set_tests_properties(settings_doc PROPERTIES TIMEOUT 30)

add_executable(stalling_job stalling_job.c)
target_link_libraries(stalling_job PRIVATE ucc)
add_test(NAME ucc_info_live COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_live.py)
set_tests_properties(ucc_info_live PROPERTIES TIMEOUT 120 ENVIRONMENT
                     "PROGRAM=$<TARGET_FILE:ucc_info>;RUN=$<TARGET_FILE:tutti_run>;JOB=$<TARGET_FILE:stalling_job>")
