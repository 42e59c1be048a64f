if(TUTTI_WITH_CUDA)
  add_executable(bench_cuda EXCLUDE_FROM_ALL bench_cuda.cu)
  target_link_libraries(bench_cuda PRIVATE tutti_static)
endif()
