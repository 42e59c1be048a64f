file(GLOB sources CONFIGURE_DEPENDS collective/*.c core/*.c plan/*.c util/*.c)
target_sources(tutti_objects PRIVATE ${sources})
tutti_add_subfolders()
