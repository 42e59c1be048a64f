#include "cluster.h"

#include "mock_link.h"

extern "C" {
#include "util/config_store.h"

extern struct component cl_hier, tl_self;
}

namespace
{

// Stands for shared memory, so that the groups of one host get the algorithms for it. Their fabric is the sites.
const component *mock_transport()
{
    static const struct link shared = {0, 0, true};
    static component transport = {"tl/mock"};
    if (!transport.link) {
        transport.link = &shared;
        transport.tl = reinterpret_cast<const tl *>(&shared);
        transport.reaches = [](const fabric *sites, rank_t a, rank_t b) {
            return reinterpret_cast<const site *>(sites)[a].host == reinterpret_cast<const site *>(sites)[b].host;
        };
        component_register(&transport, transport.name);
    }
    return &transport;
}

bool is_for_one_host(const candidate &algorithm)
{
    return !strcmp(algorithm.algorithm.component, "tl/shm");
}

// At least two hosts, and two ranks on one of them.
std::vector<uint32_t> draw_hosts(rank_t size, std::mt19937_64 &random)
{
    std::vector<uint32_t> hosts;
    size_t widest = std::min<size_t>(size - 1, 2 + random() % (random() % 2 ? 3 : 20 + size / 16));
    for (uint32_t host = 0; hosts.size() < size; host++)
        hosts.resize(std::min<size_t>(size, hosts.size() + (host ? 1 + random() % widest : widest)), host);
    if (random() % 2)
        std::reverse(hosts.begin(), hosts.end());
    if (random() % 2)
        std::shuffle(hosts.begin(), hosts.end(), random);
    return hosts;
}

// Segments so small that even short messages fill the windows of all levels.
Settings draw_settings(size_t bytes, std::mt19937_64 &random)
{
    const char *delay = random() % 2 ? "0us" : "5us";
    return {{"CL_HIER_LANES", std::to_string(1 + random() % 8)},
            {"CL_HIER_SEGMENT_SIZE", std::to_string(64 + bytes / (1 + random() % (random() % 2 ? 2 : 24)))},
            {"CL_HIER_SMALL_BLOCK", std::to_string(1 + random() % 60)},
            {"TL_SHM_FLAT_RANKS", random() % 2 ? "1" : "16"},
            {"TL_UCP_SEGMENT_SIZE", std::to_string(8 + bytes / (1 + random() % 100))},
            {"TL_UCP_LATENCY", delay},
            {"TL_UCP_OVERHEAD", delay}};
}

} // namespace

Cluster::Cluster(const std::vector<uint32_t> &hosts, const Settings &settings, uint64_t seed) : sites(FIRST_PEER)
{
    std::mt19937_64 random(seed);
    auto domain = [&](uint64_t most) {
        bool is_unbound = seed % 5 == 1 && random() % 2;
        return static_cast<uint16_t>(is_unbound ? TOPO_ANYWHERE : random() % (1 + seed % most));
    };
    description = "hosts";
    for (uint32_t host : hosts) {
        sites.push_back({host, 0, {domain(3), domain(2), domain(7)}, &MockLink::calls});
        host_count = std::max(host_count, host + 1);
        description += hosts.size() <= 40 ? " " + std::to_string(host) : "";
    }
    auto is_nearer = [](const site &a, const site &b) {
        return memcmp(&a.placement, &b.placement, sizeof a.placement) < 0;
    };
    if (host_count == 1 && seed % 11 < 4) // by core
        std::sort(sites.begin() + FIRST_PEER, sites.end(), is_nearer);
    require(config_create(nullptr, &values) == UCC_OK, "no config");
    for (const auto &[name, value] : settings) {
        assignment line = {"", name.c_str(), name.c_str(), value.c_str(), SOURCE_MODIFY};
        require(config_assign(values, &line) == UCC_OK, "a bad setting");
        description.append(", ").append(name).append("=").append(value);
    }
}

Cluster::~Cluster()
{
    config_release(values);
}

group *Cluster::create_group(group model, rank_t rank) const
{
    model.fabric = reinterpret_cast<fabric *>(const_cast<site *>(sites.data()));
    model.sites = sites.data();
    model.host_count = host_count;
    model.config = values;
    for (unsigned id : {tl_self.id, cl_basic.id, cl_basic_host.id, cl_hier.id, mock_transport()->id})
        model.components |= 1U << id;
    auto member_at = [](rank_t i, const void *) { return member{i, FIRST_PEER + i}; };
    return group_create(&model, static_cast<rank_t>(sites.size()) - FIRST_PEER, rank, member_at, nullptr);
}

const std::vector<candidate> &placed_candidates()
{
    static const std::vector<candidate> all = [] {
        std::vector<candidate> found = {{onesided_alltoallv, COLL_ALLTOALLV}};
        for (const component *layer : {&cl_hier, &cl_basic_host})
            for (unsigned number = 0; number < COLL_KINDS; number++)
                for (unsigned i = 0; const algorithm *each = layer->algorithm_at(coll_kind(number), i); i++)
                    found.push_back({*each, coll_kind(number)});
        return found;
    }();
    return all;
}

bool has_calls(const candidate &algorithm)
{
    return algorithm.kind == COLL_ALLTOALLV;
}

bool is_ordered(const candidate &algorithm)
{
    return !strcmp(algorithm.algorithm.name, "ordered") || !strcmp(algorithm.algorithm.name, "ordered_short");
}

bool take_offer(Scenario &scenario)
{
    Part part(scenario, 0);
    LoneTask first(scenario, part, 0, nullptr);
    shape wanted = first.group->shape;
    wanted.kind = part.coll.kind;
    wanted.bytes = part.coll.bytes;
    wanted.reduction = part.coll.reduction;
    reduction ordered = {};
    if (is_ordered(*scenario.algorithm)) {
        ordered = *wanted.reduction;
        ordered.order = ORDER_TREE;
        wanted.reduction = &ordered;
    }
    const component &layer = is_for_one_host(*scenario.algorithm) ? cl_basic_host : cl_hier;
    choice offered = {};
    if (layer.offer(&wanted, first.group->config, SCORE_NONE, &offered) == SCORE_NONE ||
        strcmp(offered.algorithm->name, scenario.algorithm->algorithm.name) != 0)
        return false;
    scenario.offered = offered;
    return true;
}

Scenario draw_placed(const candidate &algorithm, rank_t size, const reduction *operation, std::mt19937_64 &random)
{
    Scenario scenario = {&algorithm, size, static_cast<rank_t>(random() % size), 1, operation};
    const Meaning &meaning = scenario.meaning();
    bool counts_all = meaning.src == Holds::SHARES || !(meaning.has_blocks(SIDE_SRC) || meaning.has_blocks(SIDE_DST));
    for (int tries = 0; tries < 30; tries++) {
        scenario.count = 1 + random() % (!counts_all ? 40 : random() % 4 ? 100 + 3 * size : size);
        scenario.seed = random();
        size_t bytes = scenario.count * scenario.element_size();
        Settings settings = draw_settings(counts_all ? bytes : bytes * size, random);
        if (is_for_one_host(algorithm))
            settings["TL_SHM_FLAT_RANKS"] = "1";
        if (!strcmp(algorithm.algorithm.name, "tree"))
            settings["TL_SHM_SLICE_BYTES"] = "16m";
        if (!strcmp(algorithm.algorithm.name, "pipeline"))
            settings["TL_SHM_SLICE_BYTES"] =
                std::to_string(1 + 8 * bytes * (counts_all ? 1 : size) / (1 + random() % 80));
        auto hosts = is_for_one_host(algorithm) ? std::vector<uint32_t>(size) : draw_hosts(size, random);
        if (is_ordered(algorithm))
            std::sort(hosts.begin(), hosts.end());
        scenario.cluster = std::make_shared<Cluster>(hosts, settings, random());

        // These are offered only by name, only on links of a known speed, and only for more data than a test can spare.
        if (algorithm.algorithm.is_onesided || !strcmp(algorithm.algorithm.name, "ordered_short"))
            scenario.offered = {&algorithm.algorithm};
        else if (!strcmp(algorithm.algorithm.name, "slices"))
            scenario.offered = {&algorithm.algorithm, static_cast<uint32_t>((1 + scenario.count / (1 + random() % 4)) *
                                                                            scenario.element_size())};
        if (scenario.offered.algorithm || take_offer(scenario))
            break;
    }
    return scenario;
}
