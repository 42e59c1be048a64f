set(environment CMAKE=${CMAKE_COMMAND} CPACK=${CMAKE_CPACK_COMMAND} BUILD=${PROJECT_BINARY_DIR})
tutti_add_python_test(package_installed package_test.py CASES Installed Deb SpackRecipe LABELS ci
                      ENVIRONMENT ${environment})
tutti_add_python_test(package_rpm package_test.py CASES Rpm LABELS long ENVIRONMENT ${environment})
tutti_add_python_test(package_rhel8 package_test.py CASES Rhel8 LABELS conda TIMEOUT 400 ENVIRONMENT ${environment})
tutti_add_python_test(package_fetched package_test.py CASES Fetched LABELS long TIMEOUT 400 ENVIRONMENT ${environment})
set_tests_properties(package_fetched PROPERTIES COST 50)

tutti_add_python_test(package_components components_test.py LABELS ci ENVIRONMENT ${environment})
# That test builds its own copies. These are for the compiler's warnings and the linters.
add_subdirectory(${PROJECT_SOURCE_DIR}/docs/examples/components components)
add_library(count_sends OBJECT count_sends.c)
