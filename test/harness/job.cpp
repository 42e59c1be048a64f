#include "harness/job.h"

#include <ucc/api/tutti.h>

#include <algorithm>
#include <cstring>
#include <thread>

namespace harness
{

Environment::Environment(const std::vector<Setting> &settings, int rank)
{
    for (const Setting &setting : settings) {
        if (setting.rank != rank)
            continue;
        if (const char *old = getenv(setting.name.c_str()))
            replaced_.insert(replaced_.begin(), {setting.name, old});
        else
            added_.push_back(setting.name);
        setenv(setting.name.c_str(), setting.value.c_str(), 1);
    }
}

Environment::~Environment()
{
    for (const Setting &setting : replaced_)
        setenv(setting.name.c_str(), setting.value.c_str(), 1);
    for (const std::string &name : added_)
        unsetenv(name.c_str());
}

Options Options::with(const std::vector<Setting> &more) const
{
    Options result = *this;
    result.settings.insert(result.settings.end(), more.begin(), more.end());
    return result;
}

static int host_of(Hosts hosts, int rank, int size)
{
    static const int unequal[] = {0, 1, 1, 1, 1, 0, 2, 2, 3};
    switch (hosts) {
    case Hosts::blocked: return rank / 3;
    case Hosts::round_robin: return rank % 3;
    case Hosts::unequal: return unequal[rank % 9];
    case Hosts::two: return 2 * rank / size;
    default: return rank;
    }
}

Job::Job(int size, const Options &options)
    : board_(std::make_unique<Board>(size, true)), local_(first_ranks(size)), libs_(size), contexts_(size)
{
    start(options, [this](int rank) { return board_->oob(rank); });
}

Job::Job(const ucc_oob_coll_t &oob, const Options &options)
    : local_{static_cast<int>(oob.oob_ep)}, libs_(oob.n_oob_eps), contexts_(oob.n_oob_eps)
{
    start(options, [&](int) { return oob; });
}

Job::~Job()
{
    stop();
}

ucc_context_config_h Job::configure(int rank, const Options &options)
{
    Environment own(options.settings, rank);
    ucc_lib_config_h lib_config = nullptr;
    require(ucc_lib_config_read(nullptr, nullptr, &lib_config), "ucc_lib_config_read");
    ucc_lib_params_t params{UCC_LIB_PARAM_FIELD_THREAD_MODE, options.thread_mode};
    ucc_status_t status = ucc_init(&params, lib_config, &libs_[rank]);
    ucc_lib_config_release(lib_config);
    require(status, "ucc_init");

    ucc_context_config_h config = nullptr;
    require(ucc_context_config_read(libs_[rank], nullptr, &config), "ucc_context_config_read");
    if (options.hosts != Hosts::real) {
        std::string host = format("host%d", host_of(options.hosts, rank, size()));
        status = ucc_context_config_modify(config, nullptr, "HOST_NAME", host.c_str());
        if (status != UCC_OK)
            ucc_context_config_release(config);
        require(status, "setting HOST_NAME");
    }
    return config;
}

void Job::for_local_ranks_at_once(const std::function<void(int)> &action)
{
    std::vector<std::thread> threads;
    for (size_t i = 1; i < local_.size(); i++)
        threads.emplace_back(action, local_[i]);
    action(local_[0]);
    for (std::thread &thread : threads)
        thread.join();
}

void Job::start(const Options &options, const std::function<ucc_oob_coll_t(int)> &oob_of)
{
    Environment common(options.settings);
    std::vector<ucc_context_config_h> configs(size());
    std::vector<ucc_status_t> statuses(size(), UCC_OK);
    try {
        for (int rank : local_)
            configs[rank] = configure(rank, options);
        for_local_ranks_at_once([&](int rank) {
            ucc_context_params_t params;
            memset(&params, 0xa5, sizeof params);
            params.mask = options.context_oob ? UCC_CONTEXT_PARAM_FIELD_OOB : 0;
            if (options.context_oob)
                params.oob = oob_of(rank);
            statuses[rank] = ucc_context_create(libs_[rank], &params, configs[rank], &contexts_[rank]);
            ucc_context_config_release(configs[rank]);
            if (statuses[rank] != UCC_OK)
                contexts_[rank] = nullptr;
        });
        for (ucc_status_t status : statuses)
            require(status, "ucc_context_create");
    } catch (...) {
        stop();
        throw;
    }
}

ucc_status_t Job::destroy_context(int rank)
{
    ucc_status_t status = ucc_context_destroy(contexts_[rank]);
    if (status == UCC_OK)
        contexts_[rank] = nullptr;
    return status;
}

void Job::stop()
{
    for_local_ranks_at_once([this](int rank) {
        if (contexts_[rank] && destroy_context(rank) != UCC_OK)
            fatal("ucc_context_destroy failed");
    });
    for (ucc_lib_h lib : libs_)
        if (lib && ucc_finalize(lib) != UCC_OK)
            fatal("ucc_finalize failed");
}

ucc_team_params_t mapped_team_params(const std::vector<int> &job_ranks, int rank, uint64_t id)
{
    ucc_team_params_t params;
    memset(&params, 0xa5, sizeof params);
    params.mask =
        UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE | UCC_TEAM_PARAM_FIELD_EP_MAP | UCC_TEAM_PARAM_FIELD_ID;
    params.ep = rank;
    params.ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG;
    params.ep_map.type = UCC_EP_MAP_ARRAY;
    params.ep_map.ep_num = job_ranks.size();
    params.ep_map.array = {const_cast<int *>(job_ranks.data()), sizeof(int)};
    params.id = id;
    return params;
}

Team::Team(Job &job, const std::vector<int> &job_ranks, const Adjust &adjust)
    : job_(job), job_ranks_(job_ranks), handles_(job_ranks.size())
{
    uint64_t id = job.fresh_team_id();
    for (int rank = 0; rank < size(); rank++) {
        ucc_context_h own = context(rank);
        if (!own)
            continue;
        ucc_team_params_t params = mapped_team_params(job_ranks_, rank, id);
        if (adjust)
            adjust(params, rank);
        ucc_status_t status = ucc_team_create_post(&own, 1, &params, &handles_[rank]);
        if (status != UCC_OK) {
            handles_[rank] = nullptr;
            destroy();
            require(status, "ucc_team_create_post");
        }
    }
    finish_creation();
}

Team::Team(Job &job, int size) : Team(job, first_ranks(size))
{
}

Team::Team(Job &job, std::vector<int> job_ranks, std::vector<ucc_team_h> posted)
    : job_(job), job_ranks_(std::move(job_ranks)), handles_(std::move(posted))
{
    finish_creation();
}

// Never calls progress: some clients do not.
void Team::finish_creation()
{
    for (int rank = 0; rank < size(); rank++)
        if (handles_[rank])
            local_.push_back(rank);
    NoYield alone(local_.size() > 1);
    std::vector<int> waiting = local_;
    ucc_status_t failure = UCC_OK;
    auto is_finished = [&](int rank) {
        ucc_status_t status = ucc_team_create_test(handles_[rank]);
        failure = std::min(failure, status);
        return status != UCC_INPROGRESS;
    };
    for (double start = now(); !waiting.empty();) {
        waiting.erase(std::remove_if(waiting.begin(), waiting.end(), is_finished), waiting.end());
        if (!waiting.empty() && now() - start > patience)
            fatal(format("rank %d of %d hangs in team creation", waiting[0], size()));
    }
    if (failure != UCC_OK)
        destroy();
    require(failure, "ucc_team_create_test");
}

void Team::destroy()
{
    for (ucc_team_h team : handles_)
        if (team && ucc_team_destroy(team) != UCC_OK)
            fatal("ucc_team_destroy did not return UCC_OK at once");
}

Team::~Team()
{
    destroy();
}

void Team::progress(int rounds) const
{
    NoYield alone(local_.size() > 1);
    for (int round = 0; round < rounds; round++)
        for (int rank : local_)
            ucc_context_progress(context(rank));
}

bool Team::progress_until(const std::function<bool()> &done, double seconds) const
{
    for (double start = now(); !done(); progress())
        if (now() - start > seconds)
            return false;
    return true;
}

void wait_gently(const Team &team, const std::function<bool()> &done)
{
    NoYield naps_instead;
    for (double start = now(); !team.progress_until(done, 200e-6); sleep_for(2e-3)) {
        if (now() - start > Team::patience)
            fatal(format("a wait on a team of %d hangs", team.size()));
        team.progress(16); // on a slow machine `done` alone takes all of that time
    }
}

std::unique_ptr<Team> shrink(Job &job, const Team &team)
{
    ucc_team_h smaller = nullptr;
    require(tutti_team_shrink(team.handle(team.local()[0]), &smaller), "tutti_team_shrink");
    ucc_status_t status = UCC_INPROGRESS;
    wait_gently(team, [&] { return (status = ucc_team_create_test(smaller)) != UCC_INPROGRESS; });
    require(status, "shrinking");
    ucc_team_attr_t attr{UCC_TEAM_ATTR_FIELD_SIZE | UCC_TEAM_ATTR_FIELD_EP};
    require(ucc_team_get_attr(smaller, &attr), "ucc_team_get_attr");
    std::vector<ucc_team_h> handles(attr.size);
    handles.at(attr.ep) = smaller;
    // Only the local member's job rank is ever looked at.
    return std::make_unique<Team>(job, std::vector<int>(attr.size, job.local()[0]), handles);
}

} // namespace harness
