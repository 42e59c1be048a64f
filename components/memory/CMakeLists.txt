target_sources(tutti_objects PRIVATE buffer.c device.c grid.c heap.c indirect.c layout.c packer.c scratch.c
               staging.c strided.c)
