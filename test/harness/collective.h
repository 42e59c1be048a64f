// Checked collectives. Each also checks, on every run, who may touch a buffer and when: buffers hold poison until
// their rank posts and again from the moment that it completes, sources and guards must stay as they were, and
// the arguments and their arrays are overwritten as soon as init returns.
//
//     harness::Job job(4, harness::configuration("shm").options);
//     harness::Team team(job, 4);
//     EXPECT_EQ(harness::run(team, {UCC_COLL_TYPE_ALLREDUCE, 1000}), "");
#ifndef TUTTI_HARNESS_COLLECTIVE_H
#define TUTTI_HARNESS_COLLECTIVE_H

#include "harness/job.h"
#include "harness/layout.h"
#include "harness/reference.h"

namespace harness
{

// One rank's part in a collective. Any one thread at a time may use it.
class Request
{
public:
    Request(const Team &team, int rank, const Spec &spec);
    ~Request();
    Request(const Request &) = delete;

    // May be changed before init.
    ucc_coll_args_t &args()
    {
        return layout_.args;
    }
    ucc_coll_req_h handle() const
    {
        return handle_;
    }
    int rank() const
    {
        return rank_;
    }
    const Spec &spec() const
    {
        return spec_;
    }

    ucc_status_t init();
    // Each post of a persistent request has other data.
    ucc_status_t post();
    ucc_status_t post_by(const std::function<ucc_status_t(ucc_coll_req_h)> &call);
    ucc_status_t init_and_post();
    // Checks the buffers when it first sees the end of a run; after an error, only what lies outside the result.
    ucc_status_t test();
    ucc_status_t finalize();

    // What the checks have found so far, or "". An error status is not counted here.
    const std::string &problem() const
    {
        return problem_;
    }

    // Checks that the buffers have been left alone since the last run, and returns problem().
    const std::string &check_untouched();

    // Whether a run that failed has changed any byte of its result.
    bool result_touched() const
    {
        return result_touched_;
    }

private:
    void forget_arguments();
    void load();
    void draw(char *image, const std::vector<Piece> &pieces, bool are_outputs) const;
    void check(const Side &side, bool succeeded);
    void complain(const Side &side, ptrdiff_t offset, const char *what);

    Spec spec_;
    ucc_team_h team_;
    int rank_, members_, member_;
    Layout layout_;
    ucc_coll_req_h handle_ = nullptr;
    uint64_t runs_ = 0;
    bool running_ = false, result_touched_ = false;
    std::optional<Reduction> reduction_;
    std::string problem_;
};

// The requests of all members that are in this process.
class Collective
{
public:
    Collective(const Team &team, const Spec &spec);

    // NULL unless that team rank is a member, and here.
    Request *at(int rank) const;
    const std::vector<std::unique_ptr<Request>> &requests() const
    {
        return requests_;
    }

    // These throw unless every call succeeds. Ranks post in a seeded order, with some progress in between.
    Collective &init();
    Collective &post();

    bool finished() const;

    // Waits; a hang ends the process. Returns the first problem or status other than `expected`, or "".
    std::string wait(ucc_status_t expected = UCC_OK) const;
    // Waits and finalizes.
    std::string finish(ucc_status_t expected = UCC_OK) const;

private:
    const Team &team_;
    Spec spec_;
    std::vector<std::unique_ptr<Request>> requests_;
};

// From init to finalize, three times over if persistent. Returns the first problem, or "".
std::string run(const Team &team, const Spec &spec);

} // namespace harness

#endif
