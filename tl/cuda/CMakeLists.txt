target_sources(tutti_objects PRIVATE direct.c access_keys.c tl_cuda.c work.c)
