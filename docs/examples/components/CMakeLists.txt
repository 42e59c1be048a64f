# Copy this folder anywhere: cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.22)
project(components C)
if(NOT TARGET ucc::component)
  find_package(ucc REQUIRED)
endif()

foreach(name doubling unix_link)
  add_library(${name} MODULE ${name}.c)
  target_link_libraries(${name} PRIVATE ucc::component)
endforeach()
