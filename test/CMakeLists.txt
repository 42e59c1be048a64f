enable_language(CXX)
find_package(GTest REQUIRED)

# Test code is slow to optimise and gains little from it.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O1>)

tutti_add_subfolders()
