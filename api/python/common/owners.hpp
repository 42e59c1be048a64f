// Owners of the library's handles, and the steps that both Python extensions take to make them.
#pragma once

#include "library.hpp"

#include <map>
#include <memory>
#include <pthread.h>
#include <vector>

namespace tutti
{

// Tells an object that it is a copy in a forked child, which has neither the threads nor the shared memory.
class Origin
{
public:
    Origin()
    {
        [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { forks++; });
    }

    bool inherited() const
    {
        return forks_at_birth_ != forks;
    }

private:
    static inline unsigned forks = 0;
    unsigned forks_at_birth_ = forks;
};

template <typename Handle, auto &destroy> struct Destroy {
    Origin origin;
    void operator()(Handle handle) const
    {
        if (!origin.inherited())
            destroy(handle);
    }
};

template <typename Handle, auto &destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<Handle, destroy>>;

using OwnedLib = Owned<ucc_lib_h, ucc_finalize>;
using OwnedContext = Owned<ucc_context_h, ucc_context_destroy>;
using OwnedTeam = Owned<ucc_team_h, ucc_team_destroy>;
using OwnedPort = Owned<tutti_port_h, tutti_port_close>;

// By names without UCC_.
using Settings = std::map<std::string, std::string>;

inline ucc_status_t open_lib(const char *prefix, const Settings &settings, OwnedLib &result)
{
    ucc_lib_config_h config = nullptr;
    ucc_status_t status = ucc_lib_config_read(prefix, nullptr, &config);
    if (status != UCC_OK)
        return status;
    for (auto setting = settings.begin(); setting != settings.end() && status == UCC_OK; ++setting)
        status = ucc_lib_config_modify(config, setting->first.c_str(), setting->second.c_str());
    ucc_lib_params_t params{UCC_LIB_PARAM_FIELD_THREAD_MODE, UCC_THREAD_MULTIPLE};
    ucc_lib_h lib = nullptr;
    if (status == UCC_OK)
        status = ucc_init_version(UCC_API_MAJOR, UCC_API_MINOR, &params, config, &lib);
    ucc_lib_config_release(config);
    result.reset(lib);
    return status;
}

inline ucc_status_t make_team_of_one(ucc_context_h context, uint64_t flags, OwnedTeam &result)
{
    ucc_team_params_t params{UCC_TEAM_PARAM_FIELD_OOB | UCC_TEAM_PARAM_FIELD_FLAGS, flags};
    params.oob.n_oob_eps = 1;
    ucc_team_h team = nullptr;
    ucc_status_t status = ucc_team_create_post(&context, 1, &params, &team);
    result.reset(team);
    return status;
}

// Whether a split or a shrink has ended within the time.
inline bool team_settles(ucc_context_h context, ucc_team_h team, double seconds)
{
    auto is_settled = [](void *handle) -> int {
        return ucc_team_create_test(static_cast<ucc_team_h>(handle)) != UCC_INPROGRESS;
    };
    return tutti_context_wait(context, is_settled, team, seconds) == UCC_OK;
}

inline std::map<std::string, uint64_t> device_counts()
{
    tutti_device_counts_t counts = tutti_device_get_counts();
    return {{"direct", counts.direct},
            {"mailbox", counts.mailbox},
            {"nccl", counts.nccl},
            {"staged", counts.staged},
            {"fallbacks", counts.fallbacks}};
}

struct Place {
    uint32_t rank, size;
};

// Only for a team whose endpoints are its ranks.
inline Place place_in(ucc_team_h team)
{
    ucc_team_attr_t attr{UCC_TEAM_ATTR_FIELD_EP | UCC_TEAM_ATTR_FIELD_SIZE};
    ucc_team_get_attr(team, &attr);
    return {uint32_t(attr.ep), attr.size};
}

inline std::vector<uint32_t> failed_ranks_of(ucc_team_h team)
{
    std::vector<uint32_t> ranks(place_in(team).size);
    uint32_t count = 0;
    tutti_team_failed_ranks(team, ranks.data(), ranks.size(), &count);
    ranks.resize(count);
    return ranks;
}

} // namespace tutti
