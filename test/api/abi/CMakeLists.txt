add_executable(abi_layout layout.c)
target_link_libraries(abi_layout PRIVATE ucc)
add_test(NAME abi_layout COMMAND abi_layout)

add_test(NAME abi_linking COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_linking $<TARGET_FILE:ucc> ${PROJECT_SOURCE_DIR}/api
                                  ${CMAKE_C_COMPILER} ${CMAKE_CXX_COMPILER})
set_tests_properties(abi_layout abi_linking PROPERTIES TIMEOUT 60)
if(TUTTI_SANITIZE)
  # Such a library needs the sanitizer's runtime.
  set_tests_properties(abi_linking PROPERTIES DISABLED ON)
endif()
