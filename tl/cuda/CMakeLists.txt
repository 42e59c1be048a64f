target_sources(tutti_objects PRIVATE direct.c permits.c tl_cuda.c work.c)
