tutti_add_python_test(python.package python_test.py CASES Package Types LABELS conda TIMEOUT 300)
tutti_add_python_test(python.wheel python_test.py CASES Wheel LABELS long TIMEOUT 1500)
set_tests_properties(python.package PROPERTIES FIXTURES_REQUIRED torch PROCESSORS 3)
