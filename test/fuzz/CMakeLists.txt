# Built only on request, with clang: cmake --build build --target fuzz_settings fuzz_tune
if(CMAKE_C_COMPILER_ID STREQUAL Clang)
  file(GLOB parser ${PROJECT_SOURCE_DIR}/src/util/config*.c)
  add_executable(fuzz_settings EXCLUDE_FROM_ALL settings.c ../config/tables.c ${parser}
                 ${PROJECT_SOURCE_DIR}/src/util/log.c ${PROJECT_SOURCE_DIR}/src/core/settings.c)
  add_executable(fuzz_tune EXCLUDE_FROM_ALL tune.c ${PROJECT_SOURCE_DIR}/src/select/tune.c)
  foreach(fuzzer fuzz_settings fuzz_tune)
    target_compile_options(${fuzzer} PRIVATE -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
    target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer,address,undefined)
    target_link_libraries(${fuzzer} PRIVATE tutti_static)
  endforeach()
endif()

if(CMAKE_C_COMPILER_ID STREQUAL Clang)
  add_executable(fuzz_wire EXCLUDE_FROM_ALL wire.c ${PROJECT_SOURCE_DIR}/src/util/pool.c)
  target_compile_options(fuzz_wire PRIVATE -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_link_options(fuzz_wire PRIVATE -fsanitize=fuzzer,address,undefined)
  target_link_libraries(fuzz_wire PRIVATE ucp_on_mock)
endif()

# Never built: it gives clang-tidy the flags for these files under any compiler.
add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL settings.c tune.c wire.c)
target_link_libraries(fuzz_sources PRIVATE tutti_internal ucp_on_mock)
