# Lets the compiler inline across the files that a small collective passes through.
# The objects also hold ordinary code, so that the tests and tools that link them statically link fast.
if(NOT TUTTI_LTO OR TUTTI_SANITIZE OR NOT CMAKE_C_COMPILER_ID STREQUAL GNU OR NOT CMAKE_BUILD_TYPE MATCHES "^Rel")
  return()
endif()

get_target_property(sources tutti_objects SOURCES)
foreach(source ${sources})
  cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE name)
  if(name MATCHES "^(api|src/core|src/util|cl/basic|tl/self|tl/shm|components/memory)/")
    set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS -flto -ffat-lto-objects)
  endif()
endforeach()
target_link_options(ucc PRIVATE -flto=auto)
target_link_options(tutti_static INTERFACE -fno-lto)
