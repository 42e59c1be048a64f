# The extension of the Python package. setup.py, which pip runs, gives these two.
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
target_link_libraries(tutti_torch PRIVATE ucc ${torch_libraries})
# PyTorch is loaded before the extension is, so only our own library needs a search path.
set_target_properties(tutti_torch PROPERTIES CXX_STANDARD 20 CXX_VISIBILITY_PRESET hidden PREFIX "" OUTPUT_NAME _backend
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH $ORIGIN/lib INSTALL_RPATH_USE_LINK_PATH OFF)
