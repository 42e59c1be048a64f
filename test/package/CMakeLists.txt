set(environment CMAKE=${CMAKE_COMMAND} CPACK=${CMAKE_CPACK_COMMAND} BUILD=${PROJECT_BINARY_DIR})
tutti_add_python_test(package_installed package_test.py CASES Installed Deb LABELS ci ENVIRONMENT ${environment})
tutti_add_python_test(package_fetched package_test.py CASES Fetched LABELS long TIMEOUT 400 ENVIRONMENT ${environment})
set_tests_properties(package_fetched PROPERTIES COST 50)
