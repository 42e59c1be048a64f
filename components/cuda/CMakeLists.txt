if(NOT TUTTI_WITH_CUDA)
  return()
endif()

# The driver's library is named and not copied, so that the module shares the application's. The runtime is private.
tutti_add_module(cuda SOURCES devices.c semaphores.c module.c queue.c sharing.c prelaunch.c streams.c mailbox.c
                 kernels.cu LIBRARIES CUDA::cuda_driver CUDA::cudart_static Threads::Threads)
# With --fmad a sum of products would round otherwise than on the host.
target_compile_options(tutti_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;-Xcompiler=-fvisibility=hidden>")
target_link_options(tutti_cuda PRIVATE LINKER:--exclude-libs=ALL)
set_target_properties(tutti_cuda PROPERTIES INSTALL_RPATH_USE_LINK_PATH OFF SKIP_BUILD_RPATH ON)
