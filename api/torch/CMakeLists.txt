# The extension of the Python package tutti_torch. setup.py, which pip runs, gives these two.
set(TUTTI_TORCH_INCLUDES "" CACHE STRING "The folders of PyTorch's and Python's headers, to build the PyTorch backend")
set(TUTTI_TORCH_LIBRARIES "" CACHE PATH "The folder of PyTorch's libraries")
if(NOT TUTTI_TORCH_INCLUDES)
  return()
endif()

# PyTorch's own CMake package is not used, since it demands a CUDA toolkit wherever PyTorch was built with one.
enable_language(CXX)
add_library(tutti_torch MODULE csrc/module.cpp)
target_include_directories(tutti_torch SYSTEM PRIVATE ${TUTTI_TORCH_INCLUDES})
target_compile_options(tutti_torch PRIVATE $<$<CONFIG:Release>:-O1>)
foreach(name torch_python torch_cpu c10)
  list(APPEND torch_libraries ${TUTTI_TORCH_LIBRARIES}/lib${name}.so)
endforeach()
target_include_directories(tutti_torch PRIVATE ${PROJECT_SOURCE_DIR}/api)
target_link_libraries(tutti_torch PRIVATE ${torch_libraries} ${CMAKE_DL_LIBS})
add_dependencies(tutti_torch ucc)
# PyTorch is loaded before the extension is, and that opens our library by itself, so it needs no search path.
set_target_properties(tutti_torch PROPERTIES CXX_STANDARD 20 CXX_VISIBILITY_PRESET hidden PREFIX "" OUTPUT_NAME _backend
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} SKIP_BUILD_RPATH ON)
