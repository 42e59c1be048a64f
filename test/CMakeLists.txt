enable_language(CXX)
find_package(GTest REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/PythonTests.cmake)

# Test code is slow to optimise and gains little from it.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O1>)
if(TUTTI_SANITIZE MATCHES undefined)
  # It is the library's behaviour that counts, and these checks nearly double the time to compile a test.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-sanitize=undefined>)
endif()
include(${PROJECT_SOURCE_DIR}/cmake/GoogleTestFlags.cmake)

# The environment of the tests in which peers die.
set(ALLOW_ABANDONED_WORKERS LSAN_OPTIONS=print_suppressions=0:suppressions=${CMAKE_CURRENT_SOURCE_DIR}/abandoned_workers.supp)

# For fake_hosts. With so small a burst, even a short message is still in its sender's kernel when the send returns.
set(SLOW_LINK "FAKE_HOSTS_LINK=tbf rate 100mbit burst 4k latency 1s")

tutti_add_subfolders()

tutti_add_python_test(tiers tiers_test.py LABELS ci ENVIRONMENT CTEST=${CMAKE_CTEST_COMMAND} BUILD=${PROJECT_BINARY_DIR})

tutti_add_python_test(manual manual_test.py)

file(GENERATE OUTPUT objects.txt CONTENT "$<TARGET_OBJECTS:tutti_objects>")
tutti_add_python_test(structure structure_test.py ENVIRONMENT OBJECTS=${CMAKE_CURRENT_BINARY_DIR}/objects.txt)
