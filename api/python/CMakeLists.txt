# The extension of the Python package tutti. setup.py, which pip runs, gives the folder.
set(TUTTI_NANOBIND "" CACHE PATH "The folder of nanobind's CMake files, to build the Python package")
if(NOT TUTTI_NANOBIND)
  return()
endif()

enable_language(CXX)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
# Warnings in nanobind's own sources are not ours to mend.
get_directory_property(our_options COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")
find_package(nanobind CONFIG REQUIRED PATHS ${TUTTI_NANOBIND} NO_DEFAULT_PATH)
nanobind_add_module(tutti_python NB_SUPPRESS_WARNINGS NOMINSIZE csrc/module.cpp)
target_compile_options(tutti_python PRIVATE ${our_options} $<$<CONFIG:Release>:-O2>)
target_include_directories(tutti_python PRIVATE ${PROJECT_SOURCE_DIR}/api)
target_link_libraries(tutti_python PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(tutti_python ucc)
set_target_properties(tutti_python PROPERTIES OUTPUT_NAME _core SUFFIX .so LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
