// A process group is a team, and its subgroups share its context.
#pragma once

#include "observers.hpp"
#include "rendezvous.hpp"

#include <c10/core/impl/VirtualGuardImpl.h>

#include <atomic>
#include <list>
#include <memory>
#include <mutex>

namespace tutti
{

inline void check(ucc_status_t status, const char *what)
{
    TORCH_CHECK_WITH(DistBackendError, status == UCC_OK, "tutti: cannot ", what, ": ", ucc_status_string(status), " (",
                     tutti_last_error(), ")");
}

class Context
{
public:
    // Without a rendezvous its teams come by way of a port.
    Context(const Settings &settings, const std::function<Rendezvous()> &meet)
    {
        check(open_lib("TORCH", settings, lib_), "open the library");
        std::optional<Rendezvous> rendezvous = meet ? std::optional(meet()) : std::nullopt;
        ucc_context_params_t params{};
        if (rendezvous)
            params = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = rendezvous->oob()};
        ucc_context_h context = nullptr;
        ucc_status_t status = ucc_context_create(lib_.get(), &params, nullptr, &context);
        context_.reset(context);
        if (rendezvous)
            rendezvous->rethrow();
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
    OwnedLib lib_;
    OwnedContext context_;
};

class Work;

using Ranks = std::vector<uint64_t>;

class Team
{
public:
    // `members` are ranks of the context. This needs no communication.
    Team(std::shared_ptr<Context> shared, Ranks members, int rank, uint64_t id)
        : context(std::move(shared)), context_ranks(std::move(members)), id(id)
    {
        ucc_team_params_t params{};
        params.mask = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE | UCC_TEAM_PARAM_FIELD_EP_MAP |
                      UCC_TEAM_PARAM_FIELD_ID;
        params.ep = rank;
        params.ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG;
        params.ep_map.type = UCC_EP_MAP_ARRAY;
        params.ep_map.ep_num = context_ranks.size();
        params.ep_map.array = {const_cast<uint64_t *>(context_ranks.data()), sizeof(uint64_t)};
        params.id = id;
        ucc_context_h contexts = context->handle();
        ucc_team_h team = nullptr;
        check(ucc_team_create_post(&contexts, 1, &params, &team), "make the group");
        team_.reset(team);
        check(ucc_team_create_test(team), "make the group");
    }

    Team(std::shared_ptr<Context> shared, OwnedTeam team) : context(std::move(shared)), team_(std::move(team))
    {
    }

    // The ranks that are lost, as all survivors agree. It fails the team.
    std::vector<uint32_t> agree_on_losses(Clock::duration timeout)
    {
        std::lock_guard lock(shrink_mutex_);
        if (!survivors_) {
            ucc_team_h survivors = nullptr;
            check(tutti_team_shrink(handle(), &survivors), "find the survivors");
            survivors_.reset(survivors);
        }
        bool has_settled = wait_until(
            [&](auto time) { return team_settles(context->handle(), survivors_.get(), time.count()); }, timeout);
        TORCH_CHECK_WITH(DistBackendError, has_settled, "tutti: timed out waiting for a survivor to call failed_ranks");
        check(ucc_team_create_test(survivors_.get()), "find the survivors");
        return failed_ranks_of(handle());
    }

    c10::Stream side_stream(c10::Device gpu)
    {
        std::lock_guard lock(mutex);
        if (!side_stream_)
            side_stream_ = c10::impl::VirtualGuardImpl(gpu.type()).getStreamFromGlobalPool(gpu, true);
        return *side_stream_;
    }

    void note_enqueuing(c10::Device gpu)
    {
        enqueues_on_ = last_enqueued_on = gpu.index();
    }

    // Destroying the team would abort what its streams and graphs are still doing.
    void finish_enqueued()
    {
        if (enqueues_on_ < 0)
            return;
        c10::impl::VirtualGuardImpl(c10::kCUDA).synchronizeDevice(enqueues_on_);
        failed_a_stream = failed_a_stream || tutti_team_failure(handle());
    }

    static void finish_enqueued_at_exit()
    {
        if (last_enqueued_on >= 0 && !first_origin.inherited())
            c10::impl::VirtualGuardImpl(c10::kCUDA).synchronizeDevice(last_enqueued_on);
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
        if (!global_ranks.empty())
            text += c10::str(" (counting within the group of global ranks ", c10::ArrayRef(global_ranks), ")");
        if (status == UCC_ERR_TIMED_OUT)
            text += "; the timeout is that of init_process_group or new_group";
        return text;
    }

    const std::shared_ptr<Context> context;
    const Ranks context_ranks; // empty if it was made by way of a port
    const uint64_t id = 0;
    Ranks global_ranks; // empty for the default group
    std::shared_ptr<Observers> observers;
    std::mutex mutex;
    std::list<Work *> unsettled;                                 // oldest first, under the mutex
    std::atomic<ucc_status_t> status{UCC_OK};                    // of the work that has failed
    std::atomic<bool> failed_a_stream{false}, has_raised{false}; // a stream goes on without an exception

private:
    static inline std::atomic<c10::DeviceIndex> last_enqueued_on{-1};
    static inline const Origin first_origin;
    std::atomic<c10::DeviceIndex> enqueues_on_{-1};
    std::optional<c10::Stream> side_stream_;
    OwnedTeam team_;
    std::mutex shrink_mutex_;
    OwnedTeam survivors_;
};

} // namespace tutti
