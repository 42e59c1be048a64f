target_sources(tutti_objects PRIVATE alltoall.c circulant.c direct.c exchange.c pipeline.c ring.c settings.c table.c
                                     tree.c)
