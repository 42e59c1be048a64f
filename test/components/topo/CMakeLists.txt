add_executable(topo_test topo_test.c)
target_link_libraries(topo_test PRIVATE tutti_static)
add_test(NAME topo COMMAND topo_test)
set_tests_properties(topo PROPERTIES TIMEOUT 60 LABELS sanitize)

add_test(NAME topo_with_mpi_hwloc COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with_mpi_hwloc $<TARGET_FILE:topo_test>)
set_tests_properties(topo_with_mpi_hwloc PROPERTIES TIMEOUT 600 LABELS conda SKIP_RETURN_CODE 77)
