// Owners of the library's handles. A process group is a team; its subgroups share its context.
#pragma once

#include "rendezvous.hpp"

#include <ucc/api/tutti.h>

#include <atomic>
#include <list>
#include <memory>
#include <mutex>

namespace tutti
{

inline void check(ucc_status_t status, const char *what)
{
    TORCH_CHECK_WITH(DistBackendError, status == UCC_OK, "tutti: cannot ", what, ": ", ucc_status_string(status),
                     " (the library has logged the cause)");
}

template <typename Handle, auto destroy> struct Destroy {
    Origin origin;
    void operator()(Handle handle) const
    {
        if (!origin.inherited())
            destroy(handle);
    }
};

template <typename Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<Handle, destroy>>;

class Context
{
public:
    explicit Context(Rendezvous rendezvous)
    {
        ucc_lib_config_h config = nullptr;
        check(ucc_lib_config_read("TORCH", nullptr, &config), "read the settings");
        ucc_lib_params_t lib_params{.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE, .thread_mode = UCC_THREAD_MULTIPLE};
        ucc_lib_h lib = nullptr;
        ucc_status_t status = ucc_init(&lib_params, config, &lib);
        ucc_lib_config_release(config);
        check(status, "open the library");
        lib_.reset(lib);

        ucc_context_params_t params{.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = rendezvous.oob()};
        ucc_context_h context = nullptr;
        status = ucc_context_create(lib, &params, nullptr, &context);
        context_.reset(context);
        rendezvous.rethrow();
        check(status, "connect the ranks");
        check(tutti_context_start_progress_thread(context), "start the progress thread");
    }

    ucc_context_h handle() const
    {
        return context_.get();
    }

    void advance() const
    {
        tutti_context_advance(handle());
    }

    // Advances the context, or sleeps, until done() or the timeout. Whoever changes done() must wake() it.
    template <typename Done> void wait(Done done, std::chrono::duration<double> timeout) const
    {
        auto condition = [](void *function) -> int { return (*static_cast<Done *>(function))(); };
        tutti_context_wait(handle(), condition, &done, timeout.count());
    }

    void wake() const
    {
        tutti_context_wake(handle());
    }

private:
    Owned<ucc_lib_h, ucc_finalize> lib_;
    Owned<ucc_context_h, ucc_context_destroy> context_;
};

class Work;

class Team
{
public:
    // `members` are ranks of the context, or empty for all of them. This needs no communication.
    Team(std::shared_ptr<Context> shared, const c10d::DistributedBackendOptions &group, std::vector<int64_t> members)
        : context(std::move(shared)), global_ranks_(group.global_ranks_in_group)
    {
        ucc_team_params_t params{};
        params.mask = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE | UCC_TEAM_PARAM_FIELD_EP_MAP |
                      UCC_TEAM_PARAM_FIELD_ID;
        params.ep = group.group_rank;
        params.ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG;
        params.ep_map.type = members.empty() ? UCC_EP_MAP_FULL : UCC_EP_MAP_ARRAY;
        params.ep_map.ep_num = group.group_size;
        params.ep_map.array = {members.data(), sizeof(int64_t)};
        params.id = std::hash<std::string>{}(group.group_id);
        ucc_context_h contexts = context->handle();
        ucc_team_h team = nullptr;
        check(ucc_team_create_post(&contexts, 1, &params, &team), "make the group");
        team_.reset(team);
        check(ucc_team_create_test(team), "make the group");
    }

    ucc_team_h handle() const
    {
        return team_.get();
    }

    bool inherited() const
    {
        return team_.get_deleter().origin.inherited();
    }

    void abort() const
    {
        if (!inherited())
            tutti_team_abort(handle());
    }

    std::string failure(ucc_status_t status) const
    {
        const char *cause = tutti_team_failure(handle());
        std::string text = c10::str("tutti: the group has failed: ", cause ? cause : ucc_status_string(status));
        if (!global_ranks_.empty())
            text += c10::str(" (counting within the group of global ranks ", c10::IntArrayRef(global_ranks_), ")");
        return text;
    }

    const std::shared_ptr<Context> context;
    std::mutex mutex;
    std::list<Work *> unsettled;                                 // oldest first, under the mutex
    std::atomic<bool> failed_a_stream{false}, has_raised{false}; // a stream goes on without an exception

private:
    std::vector<int64_t> global_ranks_;
    Owned<ucc_team_h, ucc_team_destroy> team_;
};

} // namespace tutti
