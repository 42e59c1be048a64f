# libtutti_mpi.so suits any MPI. They differ in their binary interface, so each has a back end in tutti/mpi/NAME.
option(TUTTI_MPI "Build libtutti_mpi, with a back end for each MPI that is found" ${PROJECT_IS_TOP_LEVEL})
set(TUTTI_MPI_PREFIXES "" CACHE STRING "Further MPIs, as folders that hold include/mpi.h")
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

# It loads libucc for the back end, so that Tutti's is there before an MPI can bring UCC's.
add_library(tutti_mpi SHARED front/front.c front/narrow.c front/statuses.c)
add_dependencies(tutti_mpi tutti_name)
target_link_options(tutti_mpi PRIVATE LINKER:--push-state,--no-as-needed,$<TARGET_FILE:tutti_name>,--pop-state)
target_link_libraries(tutti_mpi PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(tutti_mpi PRIVATE _GNU_SOURCE)
set_target_properties(tutti_mpi PROPERTIES C_VISIBILITY_PRESET hidden BUILD_RPATH $ORIGIN INSTALL_RPATH $ORIGIN)
add_dependencies(tutti_mpi ucc)
install(TARGETS tutti_mpi)

file(GLOB sources CONFIGURE_DEPENDS *.c)

# A back end links no MPI: it takes the one that the program has loaded.
function(add_backend name)
  set(target tutti_mpi_${name})
  set(folder ${CMAKE_INSTALL_LIBDIR}/tutti/mpi/${name})
  add_library(${target} MODULE ${sources})
  target_include_directories(${target} SYSTEM PRIVATE ${ARGN})
  target_link_libraries(${target} PRIVATE ucc Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O2>)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME backend C_VISIBILITY_PRESET hidden
                        INSTALL_RPATH $ORIGIN/../../.. LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  add_dependencies(tutti_mpi ${target})
  install(TARGETS ${target} LIBRARY DESTINATION ${folder})
  # Users preload this path too. The loader takes $ORIGIN from it, so libucc's link must be beside it.
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  foreach(link libtutti_mpi.so libucc_tutti.so.1)
    file(CREATE_LINK ../../../${link} ${PROJECT_BINARY_DIR}/${folder}/${link} SYMBOLIC)
    install(FILES ${PROJECT_BINARY_DIR}/${folder}/${link} DESTINATION ${folder})
  endforeach()
  message(STATUS "Building ${folder}/backend.so")
endfunction()

# One serves every MPI that has the standard's binary interface.
function(add_backends name)
  add_backend(${name} ${ARGN})
  foreach(folder ${ARGN})
    if(EXISTS ${folder}/mpi_abi.h AND NOT TARGET tutti_mpi_standard)
      add_backend(standard ${folder})
      target_compile_definitions(tutti_mpi_standard PRIVATE TUTTI_MPI_HEADER=<mpi_abi.h>)
    endif()
  endforeach()
endfunction()

find_package(MPI 3.1 QUIET COMPONENTS C)
if(MPI_C_FOUND)
  add_backends(default ${MPI_C_INCLUDE_DIRS} ${MPI_C_HEADER_DIR})
endif()

# Distributions install these side by side.
foreach(name ompi mpich impi)
  pkg_check_modules(${name} QUIET ${name})
  if(NOT ${name}_FOUND)
    continue()
  endif()
  find_path(${name}_HEADER_FOLDER mpi.h PATHS ${${name}_INCLUDE_DIRS} NO_DEFAULT_PATH)
  if(${name}_HEADER_FOLDER AND NOT ${name}_HEADER_FOLDER IN_LIST MPI_C_INCLUDE_DIRS)
    add_backends(system-${name} ${${name}_INCLUDE_DIRS})
  endif()
endforeach()

foreach(prefix ${TUTTI_MPI_PREFIXES})
  string(REGEX REPLACE "^.*/([^/]+)/*$" "\\1" name ${prefix})
  if(NOT EXISTS ${prefix}/include/mpi.h)
    message(FATAL_ERROR "TUTTI_MPI_PREFIXES: ${prefix} does not hold include/mpi.h")
  endif()
  add_backends(${name} ${prefix}/include)
endforeach()
