target_sources(tutti_objects PRIVATE buffer.c device.c grid.c heap.c layout.c packer.c scratch.c staging.c strided.c)
