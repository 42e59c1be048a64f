# Static, because libucc.so.1 is preloaded into environments that have no inih.
find_library(INIH_ARCHIVE libinih.a REQUIRED)
target_link_libraries(tutti_objects PUBLIC ${INIH_ARCHIVE})

file(RELATIVE_PATH lib_to_data ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_DATADIR})
target_compile_definitions(tutti_objects PRIVATE TUTTI_LIB_TO_DATA="${lib_to_data}")
