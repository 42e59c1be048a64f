# The tools behind UCC_PROFILE and UCC_TIMELINE. They include only the public headers.
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
tutti_add_module(profile SOURCES profile.c report.c watch.c shared_file.c LIBRARIES PkgConfig::JANSSON Threads::Threads)
tutti_add_module(timeline SOURCES timeline.c watch.c shared_file.c LIBRARIES Threads::Threads)
