# What is installed beside the files of each folder: the library and the ways to find it. And the packages.
include(CMakePackageConfigHelpers)

# Clients ask for a version of UCC, so that is the one that they are told.
file(STRINGS ${PROJECT_SOURCE_DIR}/api/ucc/api/ucc_version.h version_line REGEX "define UCC_VERSION_STRING")
string(REGEX MATCH "[0-9]+[.][0-9]+[.][0-9]+" UCC_VERSION "${version_line}")

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ucc)
install(TARGETS ucc tutti_component EXPORT ucc-targets)
install(EXPORT ucc-targets NAMESPACE ucc:: DESTINATION ${package_folder})
configure_package_config_file(cmake/ucc-config.cmake.in package/ucc-config.cmake INSTALL_DESTINATION ${package_folder}
                              PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(package/ucc-config-version.cmake VERSION ${UCC_VERSION} COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/ucc-config.cmake ${PROJECT_BINARY_DIR}/package/ucc-config-version.cmake
        DESTINATION ${package_folder})

foreach(folder PREFIX FULL_LIBDIR FULL_INCLUDEDIR)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_${folder} BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
             OUTPUT_VARIABLE PC_TO_${folder})
endforeach()
foreach(name ucc tutti-component)
  configure_file(cmake/${name}.pc.in package/${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/package/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  install(DIRECTORY docs/ TYPE DOC)
  set(module_folder ${CMAKE_INSTALL_DATADIR}/modulefiles/tutti)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_DATADIR}/modulefiles/tutti
             OUTPUT_VARIABLE MODULE_TO_PREFIX)
  configure_file(packaging/modulefile.in package/modulefile @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/package/modulefile DESTINATION ${module_folder} RENAME ${PROJECT_VERSION})

  set(source_name tutti-${PROJECT_VERSION})
  add_custom_target(tarball git archive --prefix=${source_name}/ -o ${PROJECT_BINARY_DIR}/${source_name}.tar.gz HEAD
                    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)

  set(CPACK_GENERATOR DEB)
  set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
  set(CPACK_RPM_PACKAGE_DESCRIPTION "Tutti is an independent implementation of the UCC interface.")
  set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/share/modulefiles /usr/${CMAKE_INSTALL_LIBDIR}/cmake
      /usr/${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  # The first is a link in the package. The others are needed only by what loads or runs where they are.
  set(CPACK_RPM_SPEC_MORE_DEFINE "%global __requires_exclude ^(libucc_tutti|libcuda|libmpi)")
  set(CPACK_PACKAGE_CONTACT "The Tutti project")
  set(CPACK_PACKAGE_DESCRIPTION "Tutti is an independent implementation of the UCC interface.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libs)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # CPack would write these two itself, but with a warning for each module.
  file(WRITE ${PROJECT_BINARY_DIR}/package/shlibs "libucc 1 tutti (>= ${PROJECT_VERSION})\n")
  file(WRITE ${PROJECT_BINARY_DIR}/package/triggers "activate-noawait ldconfig\n")
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/package/shlibs ${PROJECT_BINARY_DIR}/package/triggers)
  if(TUTTI_WITH_CUDA)
    # The module loads only where the driver is, so the package must neither need it nor depend on it.
    file(COPY_FILE ${CUDA_cuda_driver_LIBRARY} ${PROJECT_BINARY_DIR}/package/libcuda.so.1)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/package)
  endif()
  include(CPack)
endif()
