// The library's functions, for both Python extensions. A process may hold another libucc.so.1, as a PyTorch that was
// built with UCC does, and the linker would bind its names. So within this namespace they are pointers into ours.
#pragma once

#include <ucc/api/tutti.h>

#include <dlfcn.h>
#include <stdexcept>
#include <string>

namespace tutti
{

// clang-format off
#define TUTTI_FUNCTIONS(F) \
    F(ucc_lib_config_read) F(ucc_lib_config_modify) F(ucc_lib_config_release) F(ucc_init_version) F(ucc_finalize) \
    F(ucc_status_string) F(tutti_last_error) F(tutti_world_create) F(tutti_world_destroy) \
    F(ucc_context_create) F(ucc_context_destroy) F(tutti_context_start_progress_thread) F(tutti_context_advance) \
    F(tutti_context_wait) F(tutti_context_wake) F(tutti_context_descriptor) F(tutti_context_arm) \
    F(ucc_team_create_post) F(ucc_team_create_test) F(ucc_team_create_from_parent) F(ucc_team_get_attr) \
    F(ucc_team_destroy) F(tutti_team_set_neighbors) F(tutti_team_abort) F(tutti_team_withdraw) F(tutti_team_failure) \
    F(tutti_team_failed_ranks) F(tutti_team_shrink) F(tutti_team_grow) F(tutti_team_join) \
    F(tutti_port_open) F(tutti_port_address) F(tutti_port_waiting) F(tutti_port_close) \
    F(ucc_collective_init) F(ucc_collective_post) F(ucc_collective_finalize) F(tutti_collective_wait_for) \
    F(tutti_collective_stand_by) F(tutti_collective_await) F(tutti_collective_received) \
    F(tutti_collective_post_after) F(tutti_stream_wait) F(tutti_dt_create_view) F(ucc_dt_destroy) \
    F(tutti_collective_enqueue) F(tutti_team_prepare_enqueue) F(tutti_device_get_counts) \
    F(tutti_team_set_reproducible) F(tutti_team_reproducible) \
    F(tutti_memory_alloc) F(tutti_memory_free) F(tutti_memory_get_counts)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declarator
#define TUTTI_DECLARE(name) inline decltype(&::name) name;
TUTTI_FUNCTIONS(TUTTI_DECLARE)
#undef TUTTI_DECLARE

// A Tutti that was preloaded serves the whole process. Otherwise it is the package's, relative to the extension.
inline void load_library(const char *relative_path)
{
    void *library = RTLD_DEFAULT;
    if (!dlsym(library, "tutti_require_wide_tags")) {
        Dl_info self{};
        dladdr(reinterpret_cast<void *>(&load_library), &self);
        std::string path = self.dli_fname;
        library = dlopen(path.replace(path.rfind('/') + 1, path.npos, relative_path).c_str(), RTLD_NOW);
        if (!library)
            throw std::runtime_error(dlerror());
    }
    auto find = [&](const char *name) {
        void *function = dlsym(library, name);
        if (!function)
            throw std::runtime_error(std::string("the preloaded Tutti is older than this package: it lacks ") + name);
        return function;
    };
#define TUTTI_FIND(name) name = reinterpret_cast<decltype(name)>(find(#name));
    TUTTI_FUNCTIONS(TUTTI_FIND)
#undef TUTTI_FIND
}

} // namespace tutti
