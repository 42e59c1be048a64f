find_package(Python3 REQUIRED COMPONENTS Interpreter)

# tutti_add_python_test(NAME FILE [CASES class...] [LABELS label...] [TIMEOUT seconds] [ENVIRONMENT name=value...])
# runs a unittest file, which may import test/support.py.
function(tutti_add_python_test name file)
  cmake_parse_arguments(arg "" TIMEOUT "CASES;LABELS;ENVIRONMENT" ${ARGN})
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 120)
  endif()
  list(APPEND arg_ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/test TEST_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
       TEST_LIB=${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${arg_CASES})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${arg_TIMEOUT} LABELS "${arg_LABELS}" SKIP_RETURN_CODE 77
                       ENVIRONMENT "${arg_ENVIRONMENT}")
  if(conda IN_LIST arg_LABELS)
    # tools/check gives CTest two slots for each core, since most tests wait half of their time. MPIs spin.
    set_tests_properties(${name} PROPERTIES PROCESSORS 2)
  endif()
endfunction()
