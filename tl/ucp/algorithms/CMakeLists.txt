set(plans alltoall.c circulant.c direct.c exchange.c pipeline.c ring.c tree.c)
target_sources(tutti_objects PRIVATE ${plans} settings.c table.c)

# The cost formulas must round alike on all processors.
set_source_files_properties(${plans} TARGET_DIRECTORY tutti_objects PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
