tutti_add_python_test(hosts.suite hosts_test.py CASES Script Suite LABELS namespaces TIMEOUT 300)
tutti_add_python_test(hosts.open_mpi hosts_test.py CASES OpenMpi LABELS namespaces conda TIMEOUT 300)
