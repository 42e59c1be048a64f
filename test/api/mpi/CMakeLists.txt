if(TARGET tutti_check)
  tutti_add_python_test(mpi_offload_system offload_test.py CASES SystemOpenMpi TIMEOUT 300)
endif()
tutti_add_python_test(mpi_offload_ompi5 offload_test.py CASES OpenMpi5 LABELS conda TIMEOUT 300)
tutti_add_python_test(mpi_offload_huge offload_test.py CASES -k more_bytes LABELS conda long TIMEOUT 600
                      ENVIRONMENT TEST_LONG=y)
tutti_add_python_test(mpi_offload_mpich offload_test.py CASES Mpich LABELS conda TIMEOUT 300)
tutti_add_python_test(mpi_offload_standard offload_test.py CASES StandardInterface LABELS conda TIMEOUT 300)
tutti_add_python_test(mpi_offload_intel offload_test.py CASES IntelMpi LABELS conda TIMEOUT 300)
