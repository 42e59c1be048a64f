add_executable(failure containers_test.cpp death_test.cpp growth_test.cpp last_word_test.cpp patience_test.cpp)
target_link_libraries(failure PRIVATE suite_main)

set(deaths Death.*:NoDeath.*:Recovery.*:Growth.*)
suite_test(failure shm shm ${deaths} sanitize)
suite_test(failure heap shm_heap ${deaths} long)
suite_test(failure ucp ucp Death.*)
suite_test(failure tcp tcp ${deaths})
suite_test(failure hier hier_blocked ${deaths} sanitize_long)
suite_test(failure patience shm Patience.*)
set_tests_properties(failure.hier PROPERTIES ENVIRONMENT ${ALLOW_ABANDONED_WORKERS})
suite_test(failure containers shm Containers.*)
suite_test(failure many_ranks shm ManyRanks.*)
suite_test(failure namespaces shm Namespaces.* namespaces)
set_tests_properties(failure.namespaces PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED")

# last_word_test(NAME FILTER [LABEL]) runs on each transport, and between hosts on a slow link.
function(last_word_test name filter)
  foreach(configuration shm ucp tcp)
    suite_test(failure ${name}.${configuration} ${configuration} ${filter} ${ARGN})
  endforeach()
  add_test(NAME failure.${name}.slow_link COMMAND ${PROJECT_SOURCE_DIR}/test/hosts/fake_hosts 1,1,1
                                                  $<TARGET_FILE:failure> --gtest_filter=${filter})
  set_tests_properties(failure.${name}.slow_link PROPERTIES TIMEOUT 300 LABELS "namespaces;${ARGN}" SKIP_RETURN_CODE 77
                       ENVIRONMENT "${SLOW_LINK}")
endfunction()

last_word_test(last_word *DataArrives/vanishes_cold:*Splits/exits_cold:*Aborts/exits_cold:*OthersShrink/computes_cold)
last_word_test(last_word.all Last* long)
set_tests_properties(failure.last_word.shm failure.last_word.tcp PROPERTIES LABELS sanitize_long
                     ENVIRONMENT ${ALLOW_ABANDONED_WORKERS})

# In an emulated guest, where a job takes seconds to start. A lost packet dies with a process that calls _exit.
set(guest ${PROJECT_SOURCE_DIR}/tools/dev/rdma-guest)
set(sample *Reply*/*s_cold:*Aborts/exits_cold:*TimesOut/closes_cold:*OthersShrink/computes_cold:*DataArrives/exits_cold)
add_test(NAME failure.last_word.verbs COMMAND ${guest} env UCC_TLS=ucp,self $<TARGET_FILE:failure> --gtest_filter=${sample})
add_test(NAME failure.last_word.lossy_link
         COMMAND ${guest} env -u UCX_TLS "FAKE_HOSTS_LINK=netem delay 20ms loss 5%" ${PROJECT_SOURCE_DIR}/test/hosts/fake_hosts
                 1,1,1 $<TARGET_FILE:failure> --gtest_filter=${sample}-*vanishes*)
set_tests_properties(failure.last_word.verbs failure.last_word.lossy_link PROPERTIES TIMEOUT 900 LABELS long PROCESSORS 2
                     SKIP_RETURN_CODE 77)
