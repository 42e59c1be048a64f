add_executable(ucc_perftest main.c case.c mapping.c matrices.c memory.c memory_cuda.c options.c reference.c report.c)
target_link_libraries(ucc_perftest PRIVATE ucc m)
target_compile_definitions(ucc_perftest PRIVATE _GNU_SOURCE)
install(TARGETS ucc_perftest)

if(TUTTI_WITH_CUDA)
  target_compile_definitions(ucc_perftest PRIVATE WITH_CUDA)
  target_link_libraries(ucc_perftest PRIVATE CUDA::cudart_static)
endif()
