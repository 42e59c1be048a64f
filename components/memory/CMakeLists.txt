target_sources(tutti_objects PRIVATE buffer.c layout.c packer.c strided.c)
