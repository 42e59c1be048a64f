target_sources(tutti_objects PRIVATE entry.c chain.c describe.c load.c terminate.c)

# An entry point then jumps straight to its pucc_ function, and not through the PLT.
target_link_options(ucc PRIVATE LINKER:-Bsymbolic-functions)
