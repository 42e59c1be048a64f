target_sources(tutti_objects PRIVATE basic.c)
