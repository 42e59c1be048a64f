target_sources(tutti_objects PRIVATE builder.c cache.c executor.c layout.c operands.c)
