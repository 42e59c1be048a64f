# Sets TUTTI_WITH_CUDA where nvcc is found.
option(TUTTI_CUDA "Build the CUDA module if nvcc is found" ON)
set(TUTTI_WITH_CUDA OFF)
if(NOT TUTTI_CUDA OR TUTTI_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()
find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_NVCC_EXECUTABLE OR NOT TARGET CUDA::cuda_driver)
  return()
endif()

set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "The CUDA compiler")
# The driver compiles the PTX for any other GPU from sm_80 on.
set(CMAKE_CUDA_ARCHITECTURES "80-virtual;90-real" CACHE STRING "The GPUs to compile for")
set(CMAKE_CUDA_STANDARD 17)
enable_language(CXX CUDA)
set(TUTTI_WITH_CUDA ON)
