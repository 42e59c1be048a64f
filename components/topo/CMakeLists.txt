target_sources(tutti_objects PRIVATE topo.c cgroup.c)

pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.1)
tutti_add_module(hwloc SOURCES hwloc_module.c LIBRARIES PkgConfig::HWLOC Threads::Threads)
