tutti_add_python_test(hosts.suite hosts_test.py CASES Script Suite LABELS namespaces ci TIMEOUT 300)
if(TARGET tutti_check)
  tutti_add_python_test(hosts.faster_network hosts_test.py CASES FasterNetwork Check LABELS namespaces ci)
endif()
tutti_add_python_test(hosts.neighbours neighbours_test.py LABELS namespaces ci TIMEOUT 300)
tutti_add_python_test(hosts.open_mpi hosts_test.py CASES OpenMpi.test_two_unequal_hosts LABELS namespaces conda TIMEOUT 300)
tutti_add_python_test(hosts.open_mpi.all hosts_test.py CASES OpenMpi LABELS namespaces conda long TIMEOUT 300)

# Every connection of these jobs starts cold.
tutti_add_python_test(hosts.slow_link hosts_test.py CASES Suite LABELS namespaces long TIMEOUT 1800
                      ENVIRONMENT "${SLOW_LINK}")
