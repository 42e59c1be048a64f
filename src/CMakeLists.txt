file(GLOB sources CONFIGURE_DEPENDS */*.c)
target_sources(tutti_objects PRIVATE ${sources})
tutti_add_subfolders()
