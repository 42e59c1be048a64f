# cmake -D BUILD=FOLDER -D LABEL=REGEX -D WITHOUT=REGEX -P ListTestFiles.cmake
# Prints the files of a build tree that the tests with one label and without the other name in their commands or
# properties, so that only those need be built. CTest hides a test's command until its program exists.
cmake_minimum_required(VERSION 3.22)
file(REAL_PATH ${BUILD} BUILD)

function(add_test name)
  set_property(GLOBAL PROPERTY words_of_${name} ${ARGN})
endfunction()

function(set_tests_properties name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "LABELS" "")
  if(NOT ";${arg_LABELS};" MATCHES ";(${LABEL});" OR ";${arg_LABELS};" MATCHES ";(${WITHOUT});")
    return()
  endif()
  get_property(words GLOBAL PROPERTY words_of_${name})
  foreach(word ${words} ${ARGN})
    string(REGEX REPLACE "^[A-Za-z_]+=" "" path "${word}")
    cmake_path(IS_PREFIX BUILD "${path}" inside)
    if(inside)
      cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${BUILD})
      message(STATUS "${path}")
    endif()
  endforeach()
endfunction()

function(subdirs name)
  cmake_path(APPEND folder "${name}")
  include(${folder}/CTestTestfile.cmake OPTIONAL)
endfunction()

subdirs(${BUILD})
