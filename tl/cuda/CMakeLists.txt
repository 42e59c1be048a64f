target_sources(tutti_objects PRIVATE chunks.c direct.c mailbox.c access_keys.c tl_cuda.c work.c)
