# MPIs differ in their binary interface, so each gets its own libtutti_mpi.so: the default one beside libucc, and
# the others in tutti/mpi/NAME.
option(TUTTI_MPI "Build libtutti_mpi for each MPI that is found" ${PROJECT_IS_TOP_LEVEL})
set(TUTTI_MPI_PREFIXES "" CACHE STRING "Further MPIs, as folders that hold include/mpi.h and lib/libmpi.so")
if(NOT TUTTI_MPI)
  return()
endif()

# LD_LIBRARY_PATH often holds UCC's libucc.so.1, and comes before our run path. So we first ask for a link to ours that
# no other package has. The empty library of that name only makes the linker write it down.
file(CONFIGURE OUTPUT empty.c CONTENT "typedef int empty;\n")
add_library(tutti_name SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
set_target_properties(tutti_name PROPERTIES OUTPUT_NAME ucc_tutti SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
file(CREATE_LINK libucc.so.1 ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libucc_tutti.so.1 SYMBOLIC)
install(FILES ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libucc_tutti.so.1 TYPE LIB)

function(add_offload_library target folder)
  add_library(${target} SHARED collectives.c communicator.c datatype.c error.c memory.c messenger.c name.c
              operation.c report.c request.c side.c start.c wait.c)
  add_dependencies(${target} tutti_name)
  target_link_options(${target} PRIVATE LINKER:--push-state,--no-as-needed,$<TARGET_FILE:tutti_name>,--pop-state)
  target_link_libraries(${target} PRIVATE ucc Threads::Threads ${CMAKE_DL_LIBS} ${ARGN})
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_LIBDIR BASE_DIRECTORY ${folder} OUTPUT_VARIABLE to_libucc)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME tutti_mpi INSTALL_RPATH $ORIGIN/${to_libucc}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  install(TARGETS ${target} LIBRARY DESTINATION ${folder})
  message(STATUS "Building ${folder}/libtutti_mpi.so")
endfunction()

find_package(MPI 3.1 QUIET COMPONENTS C)
if(MPI_C_FOUND)
  add_offload_library(tutti_mpi ${CMAKE_INSTALL_LIBDIR} MPI::MPI_C)
endif()

# Distributions install these side by side.
foreach(name ompi mpich impi)
  pkg_check_modules(${name} QUIET IMPORTED_TARGET ${name})
  if(NOT ${name}_FOUND)
    continue()
  endif()
  find_path(${name}_HEADER_FOLDER mpi.h PATHS ${${name}_INCLUDE_DIRS} NO_DEFAULT_PATH)
  if(${name}_HEADER_FOLDER AND NOT ${name}_HEADER_FOLDER IN_LIST MPI_C_INCLUDE_DIRS)
    add_offload_library(tutti_mpi_system_${name} ${CMAKE_INSTALL_LIBDIR}/tutti/mpi/system-${name} PkgConfig::${name})
  endif()
endforeach()

foreach(prefix ${TUTTI_MPI_PREFIXES})
  string(REGEX REPLACE "^.*/([^/]+)/*$" "\\1" name ${prefix})
  if(NOT EXISTS ${prefix}/include/mpi.h OR NOT EXISTS ${prefix}/lib/libmpi.so)
    message(FATAL_ERROR "TUTTI_MPI_PREFIXES: ${prefix} does not hold include/mpi.h and lib/libmpi.so")
  endif()
  add_offload_library(tutti_mpi_${name} ${CMAKE_INSTALL_LIBDIR}/tutti/mpi/${name} ${prefix}/lib/libmpi.so)
  target_include_directories(tutti_mpi_${name} SYSTEM PRIVATE ${prefix}/include)
endforeach()
