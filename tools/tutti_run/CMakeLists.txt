add_executable(tutti_run main.c binding.c descendants.c hub.c ranks.c)
target_link_libraries(tutti_run PRIVATE tutti_internal)
install(TARGETS tutti_run)
