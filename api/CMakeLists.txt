# The version header is not generated, so that the headers can be used straight from the source tree.
file(STRINGS ucc/api/ucc_version.h version_line REGEX "define TUTTI_VERSION_STRING")
if(NOT version_line MATCHES "\"${PROJECT_VERSION}\"")
  message(FATAL_ERROR "api/ucc/api/ucc_version.h does not state version ${PROJECT_VERSION}")
endif()

install(DIRECTORY ucc DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} FILES_MATCHING PATTERN "*.h" PATTERN "*.hpp")
tutti_add_subfolders()
