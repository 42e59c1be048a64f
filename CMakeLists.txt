cmake_minimum_required(VERSION 3.22)
project(tutti VERSION 0.1.0 LANGUAGES C DESCRIPTION "Collective communication library, a drop-in for libucc.so.1")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(TUTTI_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TUTTI_WERROR "Treat warnings as errors" OFF)
set(TUTTI_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

include(cmake/Targets.cmake)
include(cmake/Cuda.cmake)
include(cmake/Component.cmake)

# Each folder adds its sources to tutti_objects, and its modules.
foreach(folder api src components cl/basic cl/hier tl/self tl/shm tl/ucp tl/mpi tl/cuda tl/nccl tools)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()

include(cmake/Package.cmake)

if(TUTTI_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
