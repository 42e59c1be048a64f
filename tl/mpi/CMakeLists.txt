target_sources(tutti_objects PRIVATE messages.c link.c tl_mpi.c)
