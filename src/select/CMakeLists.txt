target_sources(tutti_objects PRIVATE cost.c tune.c tuning.c)

# Ranks on different processors must round alike, or a near tie would make them choose differently.
set_source_files_properties(cost.c TARGET_DIRECTORY tutti_objects PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
