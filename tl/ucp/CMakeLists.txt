pkg_check_modules(UCX REQUIRED IMPORTED_TARGET ucx>=1.13)
tutti_add_module(ucp SOURCES module/transmitted.c module/connection.c module/async_thread.c module/detached.c module/tuning.c
                 module/create.c module/site.c module/regions.c module/through_op.c module/ucx.c
                 LIBRARIES PkgConfig::UCX Threads::Threads m ${CMAKE_DL_LIBS})

target_sources(tutti_objects PRIVATE addresses.c channel.c device.c lifeline.c link.c network.c process.c rdma.c receive.c
               registration.c send.c sockets.c tl_ucp.c)
