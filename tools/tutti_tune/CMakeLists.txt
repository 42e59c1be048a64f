# Linked with the library's objects for the names of the algorithms; it runs them through the public API.
add_executable(tutti_tune main.c report.c timing.c)
target_link_libraries(tutti_tune PRIVATE tutti_static)
install(TARGETS tutti_tune)

add_executable(model_times model_times.c)
target_link_libraries(model_times PRIVATE tutti_static)
