target_sources(tutti_objects PRIVATE buffer.c grid.c layout.c packer.c strided.c)
