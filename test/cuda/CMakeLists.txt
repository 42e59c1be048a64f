add_executable(without_cuda without_cuda.c)
target_link_libraries(without_cuda PRIVATE ucc ${CMAKE_DL_LIBS})
add_test(NAME cuda.absent COMMAND tutti_run -n 2 $<TARGET_FILE:without_cuda>)
set_tests_properties(cuda.absent PROPERTIES TIMEOUT 60 LABELS sanitize)

if(NOT TUTTI_WITH_CUDA)
  return()
endif()

# The conformance suite's own objects, with every buffer on the device, and the tests that only a device has.
add_executable(conformance_cuda cuda_test.cpp)
target_link_libraries(conformance_cuda PRIVATE suite_main conformance_cases harness_faults CUDA::cudart_static)
set_source_files_properties(cuda_test.cpp PROPERTIES COMPILE_OPTIONS -O0)

function(cuda_test name)
  add_test(NAME cuda.${name} COMMAND ${ARGN})
  set_tests_properties(cuda.${name} PROPERTIES TIMEOUT 900 LABELS gpu SKIP_RETURN_CODE 77)
endfunction()

# Left out: what names the host's transport, counts allocations, or needs gigabytes.
set(apart Large.*:Memory.*:*IntendedTransport*:Faults.*)
set(suite $<TARGET_FILE:conformance_cuda> --gtest_brief=1)
cuda_test(threads ${suite} --config=shm --gtest_filter=-${apart})
set(results Collectives.*:Reductions.*:Tags.*:ActiveSets.*:Property.*:Cuda.*)
cuda_test(hosts ${suite} --config=hier_blocked --gtest_filter=${results}-${apart}:*EveryType*:*Direct*)
cuda_test(tcp ${suite} --config=tcp --gtest_filter=${results}-${apart}:*EveryType*:*Direct*)
# Most other tests name a second rank.
cuda_test(processes.1 tutti_run -n 1 ${suite} --launched --config=shm
          --gtest_filter=Collectives.*:Reductions.*:Property.*:Cuda.*:Streams.*-${apart}:*OwnBlock*)
# It needs no GPU: ranks with host memory find that out, and run the usual algorithm.
add_test(NAME cuda.host_ranks COMMAND conformance --config=environment --gtest_filter=*EveryKindOn*:Aborts.*:Timeouts.*)
set_tests_properties(cuda.host_ranks PROPERTIES TIMEOUT 300 ENVIRONMENT UCC_TL_CUDA_ALWAYS=y)
foreach(ranks 2 3 4)
  cuda_test(processes.${ranks} tutti_run -n ${ranks} ${suite} --launched --config=shm
            --gtest_filter=-${apart}:*EveryType*:*PowerOfTwo)
endforeach()
