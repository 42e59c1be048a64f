pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(ucc_info ${sources})
target_link_libraries(ucc_info PRIVATE tutti_static PkgConfig::JANSSON)
# An outside component then calls this copy of the library.
set_target_properties(ucc_info PROPERTIES ENABLE_EXPORTS ON)
install(TARGETS ucc_info)

set(build_facts BUILD_TYPE="$<CONFIG>" BUILD_COMPILER="${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}"
                BUILD_PROCESSOR="${CMAKE_SYSTEM_PROCESSOR}" BUILD_SANITIZE="${TUTTI_SANITIZE}")
foreach(module ucp hwloc pmix cuda)
  list(APPEND build_facts BUILT_${module}=$<TARGET_EXISTS:tutti_${module}>)
endforeach()
target_compile_definitions(ucc_info PRIVATE ${build_facts})

add_custom_target(settings_doc COMMENT "Updating the table in docs/settings-table.md"
                  COMMAND ${CMAKE_COMMAND} -DUCC_INFO=$<TARGET_FILE:ucc_info> -DPAGE=${PROJECT_SOURCE_DIR}/docs/settings-table.md
                          -DUPDATE=ON -P ${CMAKE_CURRENT_SOURCE_DIR}/settings_doc.cmake VERBATIM)
