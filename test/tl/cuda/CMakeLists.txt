add_executable(without_cuda without_cuda.c)
target_link_libraries(without_cuda PRIVATE ucc ${CMAKE_DL_LIBS})
add_test(NAME cuda.absent COMMAND tutti_run -n 2 $<TARGET_FILE:without_cuda>)
set_tests_properties(cuda.absent PROPERTIES TIMEOUT 60 LABELS sanitize)

# Ranks with host memory find that out, and run the usual algorithm.
add_test(NAME cuda.host_ranks COMMAND conformance --config=environment --gtest_filter=*EveryKindOn*:Aborts.*:Timeouts.*)
set_tests_properties(cuda.host_ranks PROPERTIES TIMEOUT 300 ENVIRONMENT
                     "UCC_TL_CUDA_ALWAYS=y;UCC_TL_CUDA_LEAST_BYTES=1k;UCC_TL_CUDA_CHUNK_BYTES=64k")

# The conformance suite's own objects, with every buffer on the device, and the tests that only a device has.
pkg_check_modules(UCX REQUIRED ucx)
add_library(device_cases OBJECT cuda_test.cpp enqueue_test.cpp streams_test.cpp ucx_spy.c)
target_include_directories(device_cases PRIVATE ${UCX_INCLUDE_DIRS})
target_link_libraries(device_cases PUBLIC suite_main)

function(device_suite program)
  add_executable(${program} ${ARGN})
  target_link_libraries(${program} PRIVATE device_cases suite_main conformance_cases harness_faults)
  target_link_options(${program} PRIVATE LINKER:--export-dynamic-symbol=ucp_*)
endfunction()

# Left out: what names the host's transport, counts allocations, or needs gigabytes.
set(apart Large.*:Memory.*:*IntendedTransport*:Faults.*)
set(results Collectives.*:Reductions.*:Tags.*:ActiveSets.*:Property.*:Aborts.*:Cuda.*:Staging.*)

device_suite(conformance_simulated simulated_enqueuing.c simulated_gpu.c)
target_link_libraries(conformance_simulated PRIVATE tutti_objects)
target_link_options(conformance_simulated PRIVATE LINKER:--wrap=access,--wrap=dl_iterate_phdr,--wrap=module_open)

function(simulated_test name configuration filter)
  add_test(NAME cuda.simulated.${name} COMMAND conformance_simulated --config=${configuration} --gtest_filter=${filter})
  set_tests_properties(cuda.simulated.${name} PROPERTIES TIMEOUT 300 ${ARGN})
endfunction()

set(quick *OwnBlock*:*ReadTheirBuffers*:Property.*:Aborts.*:Cuda.*:Staging.*)
simulated_test(direct shm ${quick}:Direct.*:Streams.*-Property.* LABELS sanitize_long)
simulated_test(enqueued shm Nccl.*:Enqueued.*:Paths.*)
simulated_test(hosts hier_blocked ${quick}-*Freed*:*Strided*)
simulated_test(ucx tcp ${quick}:Ucx.*-*Freed*:Staging.* ENVIRONMENT "SIMULATE_CUDA_IN_UCX=1\;UCC_TL_UCP_DEVICE_BYTES=1k")

if(NOT TUTTI_WITH_CUDA)
  return()
endif()

device_suite(conformance_cuda real_gpu.cu)

function(cuda_test name)
  add_test(NAME cuda.${name} COMMAND ${ARGN})
  set_tests_properties(cuda.${name} PROPERTIES TIMEOUT 900 LABELS gpu SKIP_RETURN_CODE 77)
endfunction()

set(suite $<TARGET_FILE:conformance_cuda> --gtest_brief=1)
cuda_test(threads ${suite} --config=shm --gtest_filter=-${apart}:Ucx.*)
# With another NCCL_HOSTID for each rank, NCCL takes one GPU for several.
cuda_test(nccl tutti_run -n 2 sh -c "NCCL_HOSTID=host$TUTTI_RANK NCCL_SOCKET_IFNAME=lo exec \"$@\"" - ${suite} --launched
          --config=shm --gtest_filter=Nccl.*:Enqueued.*)
cuda_test(hosts ${suite} --config=hier_blocked --gtest_filter=${results}:Streams.*-${apart}:*EveryType*)
cuda_test(tcp ${suite} --config=tcp --gtest_filter=${results}-${apart}:*EveryType*)
cuda_test(ucx ${suite} --config=ucp --gtest_filter=${results}:Ucx.*-${apart}:*EveryType*)
# Most other tests name a second rank.
cuda_test(processes.1 tutti_run -n 1 ${suite} --launched --config=shm
          --gtest_filter=Collectives.*:Reductions.*:Property.*:Cuda.*:Streams.*-${apart}:*OwnBlock*)
foreach(ranks 2 3 4)
  cuda_test(processes.${ranks} tutti_run -n ${ranks} ${suite} --launched --config=shm
            --gtest_filter=-${apart}:Ucx.*:*EveryType*:*PowerOfTwo)
endforeach()
