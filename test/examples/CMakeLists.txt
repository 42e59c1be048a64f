# Each example runs by the command that its first lines give as "tutti_run OPTION... ./NAME ARGUMENT...", or else
# on 3 ranks. It checks its own result, and exits with 0 when that is right.
file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/examples/*.c)
foreach(source ${examples})
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE ucc Threads::Threads m)

  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} opening LIMIT 1000)
  set(options -n 3)
  set(arguments "")
  if(opening MATCHES "tutti_run ([^\n]*) [.]/${name}([^*\n]*)")
    separate_arguments(options UNIX_COMMAND "${CMAKE_MATCH_1}")
    separate_arguments(arguments UNIX_COMMAND "${CMAKE_MATCH_2}")
  endif()
  add_test(NAME example_${name} COMMAND tutti_run ${options} $<TARGET_FILE:example_${name}> ${arguments})
  set_tests_properties(example_${name} PROPERTIES TIMEOUT 60 LABELS sanitize)
endforeach()
