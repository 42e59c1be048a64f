# The target ucc::component, for outside algorithms and links: the headers that they need, and the version of those.
set(staged ${PROJECT_BINARY_DIR}/component)
set(stage ${CMAKE_COMMAND} -DCC=${CMAKE_C_COMPILER} -DSOURCE=${PROJECT_SOURCE_DIR} -DSTAGED=${staged}
          -DVERSION=${PROJECT_VERSION} -P ${CMAKE_CURRENT_LIST_DIR}/StageComponentHeaders.cmake)
# Now as well, for the linters, which run without a build.
execute_process(COMMAND ${stage} COMMAND_ERROR_IS_FATAL ANY)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS api/ucc/*.h src/*.h components/*.h)
add_custom_command(OUTPUT ${staged}.stamp BYPRODUCTS ${staged}/component_version.h COMMAND ${stage}
                   DEPENDS ${headers} ${CMAKE_CURRENT_LIST_DIR}/StageComponentHeaders.cmake VERBATIM)
add_custom_target(tutti_component_headers DEPENDS ${staged}.stamp)
add_dependencies(tutti_objects tutti_component_headers)
set_property(SOURCE src/entry/registry.c APPEND PROPERTY INCLUDE_DIRECTORIES ${staged})

add_library(tutti_component INTERFACE)
add_library(ucc::component ALIAS tutti_component)
set_target_properties(tutti_component PROPERTIES EXPORT_NAME component)
target_link_libraries(tutti_component INTERFACE ucc)
target_include_directories(tutti_component INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/tutti-component>
                           "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src;${PROJECT_SOURCE_DIR}/components;${staged}>")
install(DIRECTORY ${staged}/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tutti-component)
