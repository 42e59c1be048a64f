// Jobs and teams. A process holds all ranks of a job or just one, so a test that loops over local() runs either way.
#ifndef TUTTI_HARNESS_JOB_H
#define TUTTI_HARNESS_JOB_H

#include "harness/board.h"

#include <memory>

namespace harness
{

// An environment variable, which is set only while the job starts. UCX's own cannot differ by rank.
struct Setting {
    std::string name, value;
    int rank = -1; // or all
};

// Sets variables, and puts back what was there.
class Environment
{
public:
    explicit Environment(const std::vector<Setting> &settings, int rank = -1);
    ~Environment();
    Environment(const Environment &) = delete;

private:
    std::vector<std::string> added_;
    std::vector<Setting> replaced_;
};

// Faked hosts. Of 9 ranks: blocked is 000111222, round_robin 012012012, and unequal 011110223.
enum class Hosts { real, blocked, round_robin, unequal, two, one_each };

struct Options {
    std::vector<Setting> settings;
    Hosts hosts = Hosts::real;
    ucc_thread_mode_t thread_mode = UCC_THREAD_SINGLE;
    bool context_oob = true;

    Options with(const std::vector<Setting> &more) const;
};

class Job
{
public:
    // All ranks in this process.
    Job(int size, const Options &options);
    // One rank of a job whose others are elsewhere.
    Job(const ucc_oob_coll_t &oob, const Options &options);
    ~Job();
    Job(const Job &) = delete;

    int size() const
    {
        return static_cast<int>(contexts_.size());
    }
    const std::vector<int> &local() const
    {
        return local_;
    }
    ucc_lib_h lib(int rank) const
    {
        return libs_[rank];
    }
    // NULL for a rank that is elsewhere.
    ucc_context_h context(int rank) const
    {
        return contexts_[rank];
    }
    // NULL unless all ranks are here.
    Board *board() const
    {
        return board_.get();
    }
    uint64_t fresh_team_id()
    {
        return next_team_id_++;
    }

    // As if the rank had finished and left.
    ucc_status_t destroy_context(int rank);

private:
    void start(const Options &options, const std::function<ucc_oob_coll_t(int)> &oob_of);
    ucc_context_config_h configure(int rank, const Options &options);
    void for_local_ranks_at_once(const std::function<void(int)> &action);
    void stop();

    std::unique_ptr<Board> board_;
    std::vector<int> local_;
    std::vector<ucc_lib_h> libs_;
    std::vector<ucc_context_h> contexts_;
    uint64_t next_team_id_ = 1000;
};

// Every process of a job makes the same teams in the same order, members or not. "Rank" here is a team rank.
class Team
{
public:
    using Adjust = std::function<void(ucc_team_params_t &params, int rank)>;

    // From a map and a fresh id, unless `adjust` changes that.
    Team(Job &job, const std::vector<int> &job_ranks, const Adjust &adjust = {});
    Team(Job &job, int size);
    // Takes over handles, by rank, whose creation has been posted; NULL for ranks that are elsewhere.
    Team(Job &job, std::vector<int> job_ranks, std::vector<ucc_team_h> posted);
    ~Team();
    Team(const Team &) = delete;

    int size() const
    {
        return static_cast<int>(handles_.size());
    }
    const std::vector<int> &local() const
    {
        return local_;
    }
    // NULL for a rank that is elsewhere.
    ucc_team_h handle(int rank) const
    {
        return handles_[rank];
    }
    ucc_context_h context(int rank) const
    {
        return job_.context(job_ranks_[rank]);
    }

    void progress(int rounds = 1) const;

    // Progresses until `done`. False if that took more than `seconds`.
    bool progress_until(const std::function<bool()> &done, double seconds = patience) const;

    static constexpr double patience = 30;

private:
    void finish_creation();
    void destroy();

    Job &job_;
    std::vector<int> job_ranks_, local_;
    std::vector<ucc_team_h> handles_;
};

// Progresses until `done`, with naps in between: for waits that are long. A hang ends the process.
void wait_gently(const Team &team, const std::function<bool()> &done);

// The survivors of a team, for a process that holds one rank.
std::unique_ptr<Team> shrink(Job &job, const Team &team);

// Team parameters for a map, which borrow `job_ranks`.
ucc_team_params_t mapped_team_params(const std::vector<int> &job_ranks, int rank, uint64_t id);

} // namespace harness

#endif
