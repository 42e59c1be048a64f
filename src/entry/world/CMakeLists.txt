target_sources(tutti_objects PRIVATE job.c relay.c world.c)

pkg_check_modules(PMIX IMPORTED_TARGET pmix>=4.1)
if(PMIX_FOUND)
  tutti_add_module(pmix SOURCES pmix.c LIBRARIES PkgConfig::PMIX)
else()
  message(WARNING "PMIx was not found, so tutti_world_create will not work under mpirun or srun")
endif()
