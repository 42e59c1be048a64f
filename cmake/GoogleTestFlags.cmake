# Whatever links GoogleTest is built for speed of compilation: the work is in the harness and the library.
set_property(TARGET GTest::gtest APPEND PROPERTY INTERFACE_COMPILE_OPTIONS $<$<COMPILE_LANGUAGE:CXX>:-O0>)
get_target_property(gtest_options GTest::gtest INTERFACE_COMPILE_OPTIONS)

# Half of the remaining time goes to the same headers. ccache does better by itself, and cannot cache their users.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU OR CMAKE_CXX_COMPILER_LAUNCHER)
  return()
endif()
file(CONFIGURE OUTPUT test_headers.cpp CONTENT "")
add_library(test_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/test_headers.cpp)
target_precompile_headers(test_headers PRIVATE <gtest/gtest.h> <algorithm> <cmath> <fstream> <random> <thread>)
target_compile_options(test_headers PRIVATE ${gtest_options})
target_compile_definitions(test_headers PRIVATE $<TARGET_PROPERTY:GTest::gtest,INTERFACE_COMPILE_DEFINITIONS>)
target_include_directories(test_headers SYSTEM PRIVATE $<TARGET_PROPERTY:GTest::gtest,INTERFACE_INCLUDE_DIRECTORIES>)
# Ninja compiles a library's users before the library, but waits for a custom target.
add_custom_target(test_headers_ready DEPENDS $<TARGET_OBJECTS:test_headers>)
add_dependencies(GTest::gtest test_headers_ready)
# -Wp hides GCC's precompiled file from clang-tidy. With other flags than these, GCC reads the plain header.
set_property(TARGET GTest::gtest APPEND PROPERTY INTERFACE_COMPILE_OPTIONS
  "$<$<COMPILE_LANGUAGE:CXX>:-fPIC;-Wp$<COMMA>-include$<COMMA>${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/test_headers.dir/cmake_pch.hxx>")
