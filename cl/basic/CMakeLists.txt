file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(tutti_objects PRIVATE ${sources})

# Ranks on different processors must round costs alike, or a near tie would make them choose differently.
set_source_files_properties(${sources} ${PROJECT_SOURCE_DIR}/src/plan/cost.c TARGET_DIRECTORY tutti_objects
                            PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
