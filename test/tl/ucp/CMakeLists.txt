# The protocol's own sources, with a mock in place of the wire and the core.
add_library(ucp_on_mock INTERFACE)
target_sources(ucp_on_mock INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/mock.c ${PROJECT_SOURCE_DIR}/src/collective/match.c
               ${PROJECT_SOURCE_DIR}/tl/ucp/channel.c ${PROJECT_SOURCE_DIR}/tl/ucp/receive.c
               ${PROJECT_SOURCE_DIR}/tl/ucp/send.c ${PROJECT_SOURCE_DIR}/tl/ucp/link.c
               ${PROJECT_SOURCE_DIR}/tl/ucp/process.c ${PROJECT_SOURCE_DIR}/tl/ucp/rdma.c
               ${PROJECT_SOURCE_DIR}/tl/ucp/addresses.c)
target_include_directories(ucp_on_mock INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(ucp_on_mock INTERFACE tutti_internal)

add_executable(ucp_search search.c)
target_link_libraries(ucp_search PRIVATE ucp_on_mock)
target_compile_options(ucp_search PRIVATE -O1)
add_test(NAME ucp_search COMMAND ucp_search)
set_tests_properties(ucp_search PROPERTIES TIMEOUT 120)

add_executable(ucp_last_messages_test last_messages_test.c ${PROJECT_SOURCE_DIR}/src/util/pool.c)
target_link_libraries(ucp_last_messages_test PRIVATE ucp_on_mock)
add_test(NAME ucp_last_messages COMMAND ucp_last_messages_test)

add_executable(ucp_peers_test peers_test.cpp)
target_link_libraries(ucp_peers_test PRIVATE harness GTest::gtest_main)
add_test(NAME ucp_peers COMMAND ucp_peers_test --gtest_filter=-Hosts.*)
set_tests_properties(ucp_peers PROPERTIES TIMEOUT 120 LABELS sanitize_long ENVIRONMENT ${ALLOW_ABANDONED_WORKERS})
add_test(NAME ucp_hosts COMMAND ${PROJECT_SOURCE_DIR}/test/hosts/fake_hosts 1,1 $<TARGET_FILE:ucp_peers_test>
                                --gtest_filter=Hosts.*)
set_tests_properties(ucp_hosts PROPERTIES TIMEOUT 120 LABELS "namespaces;ci" SKIP_RETURN_CODE 77)

add_executable(ucp_network_test network_test.cpp)
target_link_libraries(ucp_network_test PRIVATE harness GTest::gtest_main)
add_test(NAME ucp_network COMMAND ucp_network_test --gtest_filter=Network.*)
set_tests_properties(ucp_network PROPERTIES TIMEOUT 120)

add_executable(ucp_rdma_test rdma_test.cpp)
target_link_libraries(ucp_rdma_test PRIVATE harness GTest::gtest_main ${CMAKE_DL_LIBS})
set_target_properties(ucp_rdma_test PROPERTIES ENABLE_EXPORTS ON)
add_test(NAME ucp_rdma COMMAND ${PROJECT_SOURCE_DIR}/tools/dev/rdma-guest $<TARGET_FILE:ucp_rdma_test>)
add_test(NAME ucp_verbs COMMAND ${PROJECT_SOURCE_DIR}/tools/dev/rdma-guest $<TARGET_FILE:ucp_network_test>
                                --gtest_filter=Verbs.*)
set_tests_properties(ucp_rdma ucp_verbs PROPERTIES TIMEOUT 1200 LABELS long PROCESSORS 2 SKIP_RETURN_CODE 77)

add_executable(ucp_addresses_test addresses_test.c ${PROJECT_SOURCE_DIR}/tl/ucp/addresses.c)
target_link_libraries(ucp_addresses_test PRIVATE tutti_internal)
add_test(NAME ucp_addresses COMMAND ucp_addresses_test)
set_tests_properties(ucp_addresses PROPERTIES LABELS sanitize)
