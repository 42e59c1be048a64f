// conformance [--config=NAME] [--force=KIND:@ALGORITHM]... [--launched] [GoogleTest's flags]
// --force names an algorithm of tl/ucp; the tests of results then run only the kinds that have been named.
// With --launched, run it under tutti_run or mpirun: each process is then one rank.
#include "conformance/suite.h"

#include <ucc/api/tutti.h>

#include <algorithm>
#include <cstring>

static Configuration chosen;
static tutti_world_t *world;
static std::unique_ptr<Job> shared_job;

const Configuration &config()
{
    return chosen;
}

bool launched()
{
    return world != nullptr;
}

std::unique_ptr<Job> new_job(int size, const Options &options)
{
    return world ? std::make_unique<Job>(world->oob, options) : std::make_unique<Job>(size, options);
}

Job &job()
{
    if (!shared_job)
        shared_job = new_job(9, config().options);
    return *shared_job;
}

std::vector<int> some_ranks(int size, uint64_t seed)
{
    std::vector<int> ranks = shuffled(job().size(), mix(seed, size));
    ranks.resize(std::min(size, job().size()));
    return ranks;
}

Spec tagged(Spec spec, uint64_t tag)
{
    spec.tag = tag;
    return spec;
}

Spec persistent(Spec spec)
{
    spec.persistent = true;
    return spec;
}

ucc_coll_args_t vector_args(ucc_coll_type_t kind, void *src, void *dst, size_t count, ucc_datatype_t type,
                            ucc_reduction_op_t op)
{
    ucc_coll_args_t args{};
    args.coll_type = kind;
    args.src.info = {src, count, type, UCC_MEMORY_TYPE_HOST};
    args.dst.info = {dst, count, type, UCC_MEMORY_TYPE_HOST};
    args.op = op;
    return args;
}

ucc_status_t run_args(const Team &team, const std::function<ucc_coll_args_t(int rank)> &args_of, uint64_t seed)
{
    ucc_status_t result = UCC_OK;
    auto note = [&](ucc_status_t status) { return (result = result ? result : status), status == UCC_OK; };
    std::vector<ucc_coll_req_h> requests;
    for (int rank : shuffled(team.size(), seed)) {
        if (!team.handle(rank))
            continue;
        ucc_coll_args_t args = args_of(rank);
        ucc_coll_req_h request = nullptr;
        if (note(ucc_collective_init(&args, &request, team.handle(rank)))) {
            requests.push_back(request);
            note(ucc_collective_post(request));
        }
        team.progress(static_cast<int>(mix(seed, rank) % 4));
    }
    for (ucc_coll_req_h request : requests) {
        if (!team.progress_until([&] { return ucc_collective_test(request) != UCC_INPROGRESS; }, 2 * Team::patience))
            fatal("a collective hangs");
        note(ucc_collective_test(request));
        note(ucc_collective_finalize(request));
    }
    return result;
}

testing::AssertionResult refused(const std::function<ucc_status_t()> &call, ucc_status_t status, const char *cause)
{
    ucc_status_t actual = UCC_OK;
    std::string log = capture_log([&] { actual = call(); });
    if (actual != status)
        return testing::AssertionFailure() << "the status is: " << ucc_status_string(actual);
    if (occurrences(log, "\n") != 1 || !strcasestr(log.c_str(), cause))
        return testing::AssertionFailure() << "the log is not one line about \"" << cause << "\": " << log;
    return testing::AssertionSuccess();
}

static void force(const std::string &rule)
{
    static std::string rules;
    size_t split = rule.find(":@");
    auto is_named = [&](ucc_coll_type_t kind) { return rule.substr(0, split) == kind_name(kind); };
    auto kind = std::find_if(all_kinds().begin(), all_kinds().end(), is_named);
    if (split == std::string::npos || kind == all_kinds().end())
        fatal(rule + " is not KIND:@ALGORITHM");
    chosen.algorithms.emplace_back(*kind, rule.substr(split + 2));
    rules += (rules.empty() ? "" : "#") + rule;
    chosen.options.settings.push_back({"UCC_TL_UCP_TUNE", rules});
}

int main(int argc, char **argv)
{
    testing::InitGoogleTest(&argc, argv);
    keep_freed_memory();
    try {
        chosen = configuration("environment");
        bool is_launched = false;
        for (const std::string &argument : std::vector<std::string>(argv + 1, argv + argc)) {
            if (argument == "--launched")
                is_launched = true;
            else if (argument.rfind("--config=", 0) == 0)
                chosen = configuration(argument.substr(strlen("--config=")));
            else if (argument.rfind("--force=", 0) == 0)
                force(argument.substr(strlen("--force=")));
            else
                fatal("usage: conformance [--config=NAME] [--force=KIND:@ALGORITHM]... [--launched]");
        }
        if (is_launched) {
            Environment settings(config().options.settings);
            require(tutti_world_create(UCC_THREAD_SINGLE, nullptr, &world), "tutti_world_create");
        }
    } catch (const std::exception &error) {
        fatal(error.what());
    }
    usual_memory = chosen.memory ? chosen.memory : usual_memory;
    int result = RUN_ALL_TESTS();
    shared_job.reset();
    if (world && tutti_world_destroy(world) != UCC_OK)
        return 1;
    return testing::UnitTest::GetInstance()->test_to_run_count() ? result : 1;
}
