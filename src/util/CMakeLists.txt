file(RELATIVE_PATH lib_to_data ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_DATADIR})
target_compile_definitions(tutti_objects PRIVATE TUTTI_LIB_TO_DATA="${lib_to_data}")
