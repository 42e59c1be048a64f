add_executable(kernels_test kernels_test.c reference.c)
target_link_libraries(kernels_test PRIVATE tutti_static)
target_compile_options(kernels_test PRIVATE -O1 -ffp-contract=off)
add_test(NAME kernels COMMAND kernels_test generic)
add_executable(copies_test copies_test.c)
target_link_libraries(copies_test PRIVATE tutti_static)
add_test(NAME copy_kernels COMMAND copies_test)
set_tests_properties(kernels copy_kernels PROPERTIES TIMEOUT 120 LABELS sanitize)

set(aarch64 ${CMAKE_CURRENT_SOURCE_DIR}/aarch64)
add_test(NAME aarch64_kernels
         COMMAND ${aarch64} kernels ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR} ${TUTTI_KERNEL_OPTIONS})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.c ${PROJECT_SOURCE_DIR}/components/*.c
     ${PROJECT_SOURCE_DIR}/cl/*.c ${PROJECT_SOURCE_DIR}/tl/*.c)
list(FILTER sources EXCLUDE REGEX "/(tl|components)/[^/]*/?cuda[^/]*/?[^/]*$|/nccl/module.c$")
add_test(NAME aarch64_sources
         COMMAND ${aarch64} sources ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR} -idirafter ${PROJECT_BINARY_DIR}/component
                 "-D$<JOIN:$<TARGET_PROPERTY:tutti_objects,COMPILE_DEFINITIONS>,;-D>" ${sources} COMMAND_EXPAND_LISTS)
set_tests_properties(aarch64_kernels aarch64_sources PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)
set_tests_properties(aarch64_sources PROPERTIES LABELS ci)
set_tests_properties(aarch64_kernels PROPERTIES LABELS long)
