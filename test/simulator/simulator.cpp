// A simulated job from ucc_init to ucc_finalize, and its out-of-band channel.
#include "simulator/world.h"

#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <sys/mman.h>
#include <unistd.h>

namespace simulator
{

namespace
{

// A rank can be one allgather ahead of another.
std::vector<char> gathered[2];

// The request is the result: see the stand-in for oob_test.
ucc_status_t allgather(void *mine, void *, size_t bytes, void *argument, void **request)
{
    const Rank &self = *static_cast<Rank *>(argument);
    std::vector<char> &rows = gathered[self.counts().allgathers++ % 2];
    rows.resize(bytes * self.size);
    memcpy(&rows[bytes * self.rank], mine, bytes);
    self.meet();
    const LinkSpeed &speed = world->options.network;
    self.compute(std::ceil(std::log2(self.size)) * speed.latency + static_cast<double>(rows.size()) / speed.bandwidth);
    *request = rows.data();
    return UCC_OK;
}

ucc_status_t succeed(void *)
{
    return UCC_OK;
}

void require(ucc_status_t status, const char *call)
{
    if (status == UCC_OK)
        return;
    (void)fprintf(stderr, "%s failed in the simulator: %s\n", call, ucc_status_string(status));
    abort();
}

ucc_lib_h open_library(std::map<std::string, std::string> settings)
{
    settings.insert({{"TLS", "self"}, {"CROWDED", "never"}, {"CONFIG_FILE", ""}});
    for (const auto &[name, value] : settings)
        setenv(("UCC_" + name).c_str(), value.c_str(), 1);
    ucc_lib_params_t params{};
    ucc_lib_h lib = nullptr;
    require(ucc_init(&params, nullptr, &lib), "ucc_init");
    for (const auto &[name, value] : settings)
        unsetenv(("UCC_" + name).c_str());
    return lib;
}

void join(Rank &self, ucc_lib_h lib)
{
    ucc_context_params_t context{UCC_CONTEXT_PARAM_FIELD_OOB};
    context.oob = {allgather, succeed, succeed, &self, self.size, self.rank};
    require(ucc_context_create(lib, &context, nullptr, &self.context), "ucc_context_create");
    ucc_team_params_t team{UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE | UCC_TEAM_PARAM_FIELD_EP_MAP |
                           UCC_TEAM_PARAM_FIELD_ID};
    team.ep = self.rank;
    team.ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG;
    team.ep_map.type = UCC_EP_MAP_FULL;
    team.ep_map.ep_num = self.size;
    require(ucc_team_create_post(&self.context, 1, &team, &self.world), "ucc_team_create_post");
    require(ucc_team_create_test(self.world), "ucc_team_create_test");
    self.teams.push_back(self.world);
}

void leave(Rank &self)
{
    for (; !self.teams.empty(); self.teams.pop_back())
        ucc_team_destroy(self.teams.back());
    ucc_context_destroy(self.context);
}

} // namespace

ucc_status_t Rank::run(ucc_coll_args_t args, ucc_team_h team) const
{
    ucc_coll_req_h request = nullptr;
    ucc_status_t status = ucc_collective_init(&args, &request, team ? team : world);
    if (status != UCC_OK)
        return status;
    status = ucc_collective_post(request);
    if (status >= 0)
        until([&] { return (status = ucc_collective_test(request)) != UCC_INPROGRESS; });
    ucc_collective_finalize(request);
    return status;
}

ucc_team_h Rank::await_team(ucc_team_h team)
{
    if (!team)
        return nullptr;
    teams.push_back(team);
    ucc_status_t status = UCC_OK;
    until([&] { return (status = ucc_team_create_test(team)) != UCC_INPROGRESS; });
    return status == UCC_OK ? team : nullptr;
}

ucc_team_h Rank::split(ucc_team_h parent, bool included)
{
    ucc_team_h team = nullptr;
    ucc_team_create_from_parent(rank, included, parent, &team);
    return await_team(team);
}

ucc_team_h Rank::shrink(ucc_team_h parent)
{
    ucc_team_h team = nullptr;
    tutti_team_shrink(parent, &team);
    return await_team(team);
}

Result simulate(const Options &options, const std::function<void(Rank &)> &program)
{
    std::string log_path = std::filesystem::temp_directory_path() / "tutti-simulator-XXXXXX";
    close(mkstemp(log_path.data()));
    World state{options};
    state.options.settings.insert({"LOG_FILE", log_path});
    ucc_lib_h lib = open_library(state.options.settings);
    links_open(lib, options.ranks,
               {options.eager_bytes, options.held_bytes, options.network.latency, options.overhead,
                options.network.bandwidth});

    state.random.seed(options.seed);
    state.host_ports.resize(state.host_of(options.ranks - 1) + 1);
    for (uint32_t rank = 0; rank < options.ranks; rank++)
        state.processes.emplace_back(rank, options.ranks);
    std::map<uint32_t, Counts> at_return;
    world = &state;
    run_processes([&](Process &process) {
        join(process.rank, lib);
        program(process.rank);
        at_return[process.rank.rank] = process.counts;
        leave(process.rank);
    });
    world = nullptr;

    Result result;
    for (const Process &process : state.processes) {
        uint32_t rank = process.rank.rank;
        result.counts.push_back(at_return.count(rank) ? at_return[rank] : process.counts);
        if (process.state != State::ENDED)
            result.unfinished.push_back(rank);
    }
    if (at_return.size() == options.ranks)
        ucc_finalize(lib);
    std::ostringstream text;
    text << std::ifstream(log_path).rdbuf();
    unlink(log_path.c_str());
    result.log = text.str();
    return result;
}

void *unheld_buffer(unsigned number)
{
    constexpr size_t BYTES = size_t{1} << 40;
    static void *buffers =
        mmap(nullptr, 2 * BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return buffers == MAP_FAILED ? nullptr : static_cast<char *>(buffers) + number * BYTES;
}

} // namespace simulator
