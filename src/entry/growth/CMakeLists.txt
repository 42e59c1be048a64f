target_sources(tutti_objects PRIVATE grow.c line.c port.c)
