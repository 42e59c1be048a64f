add_library(suite_main OBJECT main.cpp)
target_link_libraries(suite_main PUBLIC harness GTest::gtest)

add_library(conformance_cases OBJECT collectives_test.cpp errors_test.cpp exchanges_test.cpp lifecycle_test.cpp
            matching_test.cpp messages_test.cpp requests_test.cpp threads_test.cpp)
target_link_libraries(conformance_cases PUBLIC suite_main)
add_executable(conformance)
target_link_libraries(conformance PRIVATE conformance_cases suite_main harness_faults)

# suite_test(PROGRAM NAME CONFIGURATION FILTER [LABEL...])
function(suite_test program name configuration filter)
  add_test(NAME ${program}.${name} COMMAND ${program} --config=${configuration} --gtest_filter=${filter})
  set_tests_properties(${program}.${name} PROPERTIES TIMEOUT 300 LABELS "${ARGN}")
endfunction()

set(apart Large.*:Threads.*)
suite_test(conformance shm shm -${apart} sanitize)
suite_test(conformance ucp ucp -${apart})
suite_test(conformance tcp tcp -${apart}:*EveryType*)
suite_test(conformance hier_blocked hier_blocked -${apart})

# These do not depend on how bytes travel.
set(apart ${apart}:*EveryType*:Silence.*:Stalls.*:Faults.*:Library.*:BadInput.*:Refusals.*:*Strict*)
foreach(configuration shm_single_copy shm_chunks shm_two_chunks shm_roomy shm_trees shm_domains hier_round_robin
        hosts_basic)
  suite_test(conformance ${configuration} ${configuration} Collectives.*:Property.*-${apart})
  suite_test(conformance ${configuration}.rest ${configuration} -${apart}:Collectives.*:Property.* long)
endforeach()
foreach(configuration shm_heap shm_mixed hier_mixed)
  suite_test(conformance ${configuration} ${configuration} Property.*:Aborts.*:Buffers.*)
  suite_test(conformance ${configuration}.all ${configuration} * long)
endforeach()
suite_test(conformance shm_starved shm_starved -${apart}:Eager.*) # it has no credit
suite_test(conformance ucp_starved ucp_starved -${apart} sanitize)
suite_test(conformance hier_unequal hier_unequal -${apart}:*PowerOfTwo:*ManySegments sanitize)

foreach(configuration shm ucp)
  suite_test(conformance large.${configuration} ${configuration} Large.* long)
endforeach()
foreach(configuration shm ucp hier_blocked)
  suite_test(conformance threads.${configuration} ${configuration} Threads.*:Aborts.* threads)
  # UCX's hooks on memory calls crash under ThreadSanitizer.
  set_tests_properties(conformance.threads.${configuration} PROPERTIES ENVIRONMENT UCX_MEM_EVENTS=no)
endforeach()

# To a watchdog that is a thousand times as eager, every link is a slow one. It must still find no fault.
foreach(configuration tcp hier_blocked)
  suite_test(conformance probed.${configuration} ${configuration} Threads.*)
  set_tests_properties(conformance.probed.${configuration} PROPERTIES ENVIRONMENT UCC_PROBE_INTERVAL=1ms)
endforeach()

foreach(configuration shm tcp)
  add_test(NAME conformance.processes.${configuration} COMMAND tutti_run -n 4 $<TARGET_FILE:conformance> --launched
           --config=${configuration} --gtest_brief=1 --gtest_filter=-Large.*:*EveryType*:*PowerOfTwo)
  set_tests_properties(conformance.processes.${configuration} PROPERTIES TIMEOUT 300 PROCESSORS 2)
endforeach()
# The kernels are one choice for a process, so ranks can only differ in them as processes.
add_test(NAME conformance.processes.unlike_kernels COMMAND tutti_run -n 4 $<TARGET_FILE:conformance> --launched
         --config=shm_chunks --gtest_brief=1 --gtest_filter=Collectives.*:Property.*:*SameBits*-*EveryType*)
set_tests_properties(conformance.processes.unlike_kernels PROPERTIES TIMEOUT 300 PROCESSORS 2)

tutti_add_python_test(conformance.algorithms conformance_test.py CASES Algorithms TIMEOUT 300)
tutti_add_python_test(conformance.manual conformance_test.py CASES Manual)

add_test(NAME bench_tags COMMAND bench_tags outstanding 4 10000)
add_test(NAME bench_tags.many COMMAND bench_tags outstanding 4 100000)
set_tests_properties(bench_tags bench_tags.many PROPERTIES TIMEOUT 120)
set_tests_properties(bench_tags.many PROPERTIES LABELS long)

foreach(ucx system newest)
  add_test(NAME conformance.verbs.${ucx} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/on_verbs ${ucx} $<TARGET_FILE:conformance>)
  set_tests_properties(conformance.verbs.${ucx} PROPERTIES TIMEOUT 2400 LABELS long PROCESSORS 2 SKIP_RETURN_CODE 77)
endforeach()
set_property(TEST conformance.verbs.newest APPEND PROPERTY LABELS conda)
