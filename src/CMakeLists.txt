file(GLOB sources CONFIGURE_DEPENDS core/*.c util/*.c)
target_sources(tutti_objects PRIVATE ${sources})
tutti_add_subfolders()
