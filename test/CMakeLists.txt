enable_language(CXX)
find_package(GTest REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/PythonTests.cmake)

# Test code is slow to optimise and gains little from it.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O1>)

tutti_add_subfolders()
