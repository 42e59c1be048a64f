target_sources(tutti_objects PRIVATE buffer.c)
