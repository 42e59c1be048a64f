tutti_add_python_test(open_mpi open_mpi_test.py CASES Mpi LABELS conda TIMEOUT 300)
tutti_add_python_test(open_shmem open_mpi_test.py CASES OpenShmem LABELS conda TIMEOUT 300)
