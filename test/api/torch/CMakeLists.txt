tutti_add_python_test(torch.install torch_test.py CASES Install LABELS conda TIMEOUT 1200)
tutti_add_python_test(torch.two_ranks torch_test.py CASES OneHost.test_two_ranks OneHost.test_in_place_of_gloo_and_beside_ucc
                      LABELS conda TIMEOUT 600)
tutti_add_python_test(torch.one_host torch_test.py CASES OneHost LABELS conda long TIMEOUT 600)
tutti_add_python_test(torch.two_hosts torch_test.py CASES TwoHosts LABELS conda namespaces long TIMEOUT 300)
tutti_add_python_test(torch.other_routes torch_test.py CASES OtherRoutes LABELS conda long TIMEOUT 2400)
tutti_add_python_test(torch.pytorchs_own torch_test.py CASES PyTorchsOwn LABELS conda long TIMEOUT 3600)
tutti_add_python_test(torch.newest torch_test.py CASES Newest LABELS conda long TIMEOUT 7200)
set_tests_properties(torch.install PROPERTIES FIXTURES_SETUP torch COST 80)
set_tests_properties(torch.two_ranks torch.one_host torch.two_hosts torch.pytorchs_own
                     PROPERTIES FIXTURES_REQUIRED torch PROCESSORS 3)
