# tools/dev/soak builds these on request. Clang instruments the sources under test; the rest is the library as it is built.
find_program(CLANG clang)

# fuzzer(NAME SOURCE...) makes bin/fuzz_NAME from NAME.c and those sources, which may be patterns.
function(fuzzer name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB sources ${ARGN})
  set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/fuzz_${name})
  add_custom_command(OUTPUT ${program} COMMAND_EXPAND_LISTS VERBATIM
    COMMAND ${CLANG} -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -D__SANITIZE_ADDRESS__
            "-I$<JOIN:$<TARGET_PROPERTY:fuzz_sources,INCLUDE_DIRECTORIES>,;-I>"
            "-D$<JOIN:$<TARGET_PROPERTY:fuzz_sources,COMPILE_DEFINITIONS>,;-D>"
            ${CMAKE_CURRENT_SOURCE_DIR}/${name}.c ${sources} $<TARGET_FILE:tutti_static> -o ${program}
    DEPENDS ${name}.c input.h ${sources} tutti_static)
  add_custom_target(fuzz_${name} DEPENDS ${program})
endfunction()

if(CLANG)
  fuzzer(settings test/src/util/tables.c src/util/config*.c src/entry/settings.c)
  fuzzer(tune cl/basic/tune.c)
  fuzzer(wire test/tl/ucp/mock.c src/collective/match.c src/util/pool.c tl/ucp/channel.c tl/ucp/receive.c tl/ucp/send.c
         tl/ucp/link.c tl/ucp/rdma.c tl/ucp/addresses.c)
  fuzzer(notices tools/bench/harness/job.c src/team/notice.c src/health/*.c
         src/team/agreement*.c src/team/votes.c src/collective/tag_uses.c src/collective/describe.c
         src/util/pool.c)
endif()

# Never built: it holds the flags for these files, also for clang-tidy.
add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL notices.c settings.c tune.c wire.c)
target_link_libraries(fuzz_sources PRIVATE tutti_internal ucp_on_mock)
