// One part of the soak. tools/dev/soak runs them all, and sets up the hosts that `kills` and `cuts` enter.
#include "harness/collective.h"
#include "harness/configurations.h"
#include "harness/faults.h"
#include "harness/processes.h"

#include <cinttypes>
#include <cstring>
#include <map>
#include <sstream>
#include <unistd.h>
#include <utility>

using namespace harness;

static const char usage[] =
    "usage: soak PART CONFIGURATION HOSTS AMOUNT SEED\n"
    "  kills        AMOUNT jobs, in each of which one rank is killed\n"
    "  cuts         AMOUNT jobs, in each of which the link of host 2 is cut\n"
    "  exits        AMOUNT jobs of a few collectives, which each rank leaves the moment that it has finished\n"
    "  faults       every AMOUNT-th allocation and system call fails in turn, from one that SEED picks\n"
    "  start_faults the same, for the allocations with which rank 1 starts a transport\n"
    "  collectives  AMOUNT checked collectives\n"
    "  teams        AMOUNT teams made, used and destroyed\n"
    "HOSTS is how many hosts of test/hosts/fake_hosts to use, or 0.\n";

struct Part {
    Options options;
    int hosts;
    uint64_t amount, seed;
};

enum { running = Processes::first_free, fault_fired, refused, vanished };

// The kernel probes an idle connection in whole seconds, which takes four however short the timeout is.
constexpr double host_timeout = 1, least_probing = 4, promised_seconds = 2;

static void check(const std::string &problem)
{
    if (!problem.empty())
        throw std::runtime_error(problem);
}

// NULL if the job cannot start, which ends its OOB as a launcher would.
static std::unique_ptr<Job> try_job(Processes &ranks, int rank, const Options &options)
{
    try {
        return std::make_unique<Job>(ranks.board().oob(rank), options);
    } catch (const std::runtime_error &) {
        ranks.board().fail();
        return nullptr;
    }
}

// An error is allowed; wrong data and a hang are not.
static ucc_status_t attempt(const Team &team, const Spec &spec)
{
    Request request(team, team.local()[0], spec);
    ucc_status_t status = request.init_and_post();
    if (status != UCC_OK)
        return status;
    wait_gently(team, [&] { return request.test() <= UCC_OK; });
    status = request.test();
    require(request.finalize(), "ucc_collective_finalize");
    check(request.problem());
    return status;
}

static Spec mixed_spec(uint64_t seed, int ranks, size_t most_bytes)
{
    Spec spec = random_spec(seed, ranks, most_bytes);
    if (seed % 3 == 0)
        spec.tag = mix(seed);
    return spec;
}

// Runs collectives until one fails, and then one more with those who are left.
static void work_until_failure(Processes &ranks, Job &job, uint64_t seed)
{
    Team team(job, job.size());
    for (uint64_t step = 0; attempt(team, mixed_spec(mix(seed, step), team.size(), 1 << 19)) == UCC_OK; step++)
        if (step == 0)
            ranks.mark(running);
    check(ranks.marks(Processes::death) ? "" : "a collective failed while all was well");
    printf("noticed after %f\n", now() - ranks.when(Processes::death));
    std::unique_ptr<Team> survivors = shrink(job, team);
    printf("survivors %d\n", survivors->size());
    printf("recovered %d\n", attempt(*survivors, {UCC_COLL_TYPE_ALLREDUCE, 1000}) == UCC_OK);
}

static std::vector<double> values_after(const std::string &log, const std::string &label)
{
    std::vector<double> values;
    for (size_t at = log.find(label); at != std::string::npos; at = log.find(label, at + 1))
        values.push_back(strtod(&log[at + label.size()], nullptr));
    return values;
}

static void set_link(const char *state)
{
    check(system(format("ip link set link2 %s", state).c_str()) == 0 ? "" : "cannot change the link");
}

static void disturb(const Part &part, bool cuts)
{
    Options options = part.options.with({{"UCC_TL_UCP_HOST_TIMEOUT", format("%gs", cuts ? host_timeout : 20)}});
    double slowest = 0, start_up = 0.01;
    int in_start_up = 0;
    for (uint64_t index = 0; index < part.amount; index++) {
        uint64_t seed = mix(part.seed, index);
        int size = part.hosts > 1 ? 4 : 2 + static_cast<int>(seed % 3);
        double moment = static_cast<double>(mix(seed, 1) % 1000) / 1000, start = now();
        Processes ranks(size);
        ranks.start([&](int rank) {
            if (part.hosts)
                enter_host(1 + rank * part.hosts / size);
            if (std::unique_ptr<Job> job = try_job(ranks, rank, options))
                work_until_failure(ranks, *job, seed);
        });
        bool early = !cuts && index % 5 == 4;
        if (!early) {
            ranks.await(running, size);
            start_up = now() - start;
        }
        sleep_for(moment * (early ? start_up : 0.01));
        in_start_up += ranks.marks(running) < size;
        if (cuts) {
            ranks.mark(Processes::death);
            set_link("nomaster");
        } else {
            ranks.kill(static_cast<int>(mix(seed, 2) % size));
        }
        std::string problem = ranks.join(), log = ranks.log();
        if (cuts)
            set_link("master bridge0");
        for (double seconds : values_after(log, "noticed after "))
            slowest = std::max(slowest, seconds);
        // A rank that could not start is gone too, so only after the start is the number of survivors known.
        int left = cuts ? size / 2 : size - 1, expected = cuts ? size : left;
        if (problem.empty() && !early &&
            (occurrences(log, format("survivors %d\n", left)) != expected ||
             occurrences(log, "recovered 1") != expected))
            problem = "not all survivors recovered\n" + log;
        if (problem.empty() && slowest > promised_seconds + (cuts ? least_probing : 0))
            problem = format("a failure was noticed only after %.2f s\n", slowest) + log;
        check(problem.empty() ? "" : format("run %" PRIu64 " of %d ranks: ", index, size) + problem);
    }
    printf("%" PRIu64 " runs, %d of them in start-up; the slowest survivor knew after %.2f s\n", part.amount,
           in_start_up, slowest);
}

// On new connections, and with no barrier at the end. Ranks close, or exit with or without their exit handlers.
static void finish_and_exit(const Part &part)
{
    const char *link = getenv("FAKE_HOSTS_LINK"); // a packet that is lost needs its sender's exit handlers
    for (uint64_t index = 0; index < part.amount; index++) {
        uint64_t seed = mix(part.seed, index);
        Processes ranks(2 + static_cast<int>(seed % 3));
        ranks.start([&](int rank) {
            if (part.hosts)
                enter_host(1 + rank % part.hosts, true);
            Job job(ranks.board().oob(rank), part.options);
            Team team(job, job.size());
            sleep_for(mix(seed, 10 + rank) % 4 ? 0 : 0.01);
            for (uint64_t step = 0; step <= mix(seed, 1) % 3; step++)
                require(attempt(team, mixed_spec(mix(seed, step), team.size(), 1 << 18)), "a collective");
            uint64_t ending = mix(seed, 20 + rank) % 3;
            if (ending == 1)
                exit(0);
            if (ending == 2 && !(link && strstr(link, "loss")))
                ranks.mark(vanished), _exit(0);
        });
        // UCX may complain of connecting to a rank that has left without a word.
        std::string problem = ranks.join(), log = ranks.log();
        if (problem.empty() && (ranks.marks(vanished) ? occurrences(log, " tutti ") : !log.empty()))
            problem = log;
        check(problem.empty() ? "" : format("run %" PRIu64 ": ", index) + problem);
    }
    printf("%" PRIu64 " runs\n", part.amount);
}

static void work_despite_faults(Processes &ranks, int rank, const Options &options)
{
    std::unique_ptr<Job> job = try_job(ranks, rank, options);
    std::unique_ptr<Team> team;
    try {
        team = job ? std::make_unique<Team>(*job, job->size()) : nullptr;
    } catch (const std::runtime_error &) {
    }
    bool fine = team != nullptr;
    for (ucc_coll_type_t kind : {UCC_COLL_TYPE_ALLREDUCE, UCC_COLL_TYPE_ALLTOALLV, UCC_COLL_TYPE_BCAST}) {
        for (size_t count : {3, 100000}) {
            Spec spec{kind, count};
            if (count == 3)
                spec.tag = kind;
            fine = fine && attempt(*team, spec) == UCC_OK;
        }
    }
    if (!fine)
        ranks.mark(refused);
}

static void inject_faults(const Part &part, bool only_in_start)
{
    std::map<std::string, int> by_function;
    int runs = 0, survived = 0, size = part.options.hosts == Hosts::real ? 2 : 4;
    // Rank 0 often has more to do than the others.
    for (int victim = only_in_start; victim < 2; victim++) {
        for (uint64_t nth = 1 + (part.seed + victim) % part.amount;; nth += part.amount) {
            Processes ranks(size);
            // That lies between the first two exchanges.
            ranks.board().on_test = [&, seen = uint64_t{0}](int rank, uint64_t begun) mutable {
                if (only_in_start && rank == victim && std::exchange(seen, begun) != begun)
                    begun == 1 ? faults_arm(FAULTS_ALLOCATIONS, static_cast<long>(nth)) : void(faults_disarm());
            };
            ranks.start([&](int rank) {
                faults_arm(rank == victim && !only_in_start ? FAULTS_ALLOCATIONS | FAULTS_SYSTEM_CALLS : 0,
                           static_cast<long>(nth));
                work_despite_faults(ranks, rank, part.options);
                if (const char *name = faults_disarm().failed) {
                    printf("\nmade to fail: %s\n", name);
                    ranks.mark(fault_fired);
                }
            });
            std::string problem = ranks.join(), log = ranks.log(), name;
            check(problem.empty() ? "" : format("call %" PRIu64 " of rank %d: ", nth, victim) + problem);
            if (!ranks.marks(fault_fired)) {
                check(ranks.marks(refused) ? "the job failed with no fault: " + log : "");
                break;
            }
            std::istringstream(log.substr(log.find("made to fail: ") + strlen("made to fail: "))) >> name;
            by_function[name]++;
            runs++;
            survived += !ranks.marks(refused);
        }
    }
    check(runs ? "" : "no call was made to fail");
    printf("%d faults, %d of them without an error:", runs, survived);
    for (const auto &[name, count] : by_function)
        printf(" %s %d", name.c_str(), count);
    printf("\n");
}

// What the process holds after a tenth of the steps, it must hold after all.
static void stay_flat(const Part &part, const std::function<void(Job &, const Team &, uint64_t step)> &step)
{
    Job job(part.options.hosts == Hosts::real ? 3 : 4, part.options);
    Team team(job, job.size());
    for (ucc_coll_type_t kind : all_kinds())
        check(run(team, {kind, 1 << 18}));
    // The team's table of tags reaches its full size.
    for (uint64_t tag = 0; tag < 1100; tag++)
        check(run(team, {UCC_COLL_TYPE_FANIN, 1, UCC_DT_INT32, UCC_OP_SUM, 0, Placement::separate, tag}));
    Footprint early{};
    for (uint64_t index = 0; index < part.amount; index++) {
        if (index == part.amount / 10)
            early = footprint();
        step(job, team, mix(part.seed, index));
    }
    Footprint late = footprint();
    // A shared mapping cannot grow, but its pages count only once a rare message has touched them.
    for (Footprint *each : {&early, &late})
        each->resident_kib -= each->shared_kib;
    std::string figures = format("%" PRIu64 " on %d ranks; from a tenth to the end: %ld to %ld private KiB, "
                                 "%ld to %ld mappings, %ld to %ld descriptors",
                                 part.amount, job.size(), early.resident_kib, late.resident_kib, early.mappings,
                                 late.mappings, early.descriptors, late.descriptors);
    bool flat = late.resident_kib - early.resident_kib < 1024 && late.mappings <= early.mappings &&
                late.descriptors <= early.descriptors;
    check(flat ? "" : "not flat: " + figures);
    puts(figures.c_str());
}

static void one_collective(Job &, const Team &team, uint64_t seed)
{
    check(run(team, mixed_spec(seed, team.size(), seed % 512 ? 64 : 1 << 18)));
}

static void one_team(Job &job, const Team &, uint64_t seed)
{
    std::vector<int> members = shuffled(job.size(), seed);
    members.resize(2 + seed % (job.size() - 1));
    Board board(static_cast<int>(members.size()), false);
    Team team(job, members, [&](ucc_team_params_t &params, int rank) {
        params.oob = board.oob(rank);
        params.mask = seed >> 8 & 3 ? params.mask : uint64_t{UCC_TEAM_PARAM_FIELD_OOB};
    });
    check(run(team, mixed_spec(seed, team.size(), 1 << 14)));
}

int main(int argc, char **argv)
{
    const std::map<std::string, std::function<void(const Part &)>> parts = {
        {"kills", [](const Part &part) { disturb(part, false); }},
        {"cuts", [](const Part &part) { disturb(part, true); }},
        {"exits", finish_and_exit},
        {"faults", [](const Part &part) { inject_faults(part, false); }},
        {"start_faults", [](const Part &part) { inject_faults(part, true); }},
        {"collectives", [](const Part &part) { stay_flat(part, one_collective); }},
        {"teams", [](const Part &part) { stay_flat(part, one_team); }},
    };
    if (argc != 6 || !parts.count(argv[1])) {
        fputs(usage, stderr);
        return 2;
    }
    keep_freed_memory();
    try {
        Part part{configuration(argv[2]).options, std::stoi(argv[3]), std::stoull(argv[4]), std::stoull(argv[5])};
        check(part.amount ? "" : "AMOUNT must be positive");
        parts.at(argv[1])(part);
    } catch (const std::exception &error) {
        fprintf(stderr, "soak: %s\n", error.what());
        return 1;
    }
}
