target_sources(tutti_objects PRIVATE cost.c tune.c tuning.c)
