tutti_add_python_test(counted_lines lines_test.py)
tutti_add_python_test(bench_harness harness_test.py CASES Harness)
tutti_add_python_test(bench_scripts harness_test.py CASES Scripts LABELS conda long TIMEOUT 900)
set_tests_properties(bench_scripts PROPERTIES RUN_SERIAL ON)
