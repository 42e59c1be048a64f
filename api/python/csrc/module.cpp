// The extension tutti._core.
#include "collectives.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>

#include <array>
#include <set>

namespace tutti
{

// The library makes one team at a time, so all learn the colours first. The barrier keeps those that stay out of a
// team at hand for the votes of its members.
static std::optional<Team *> split(const Team &parent, std::optional<int64_t> color)
{
    struct Wish {
        int64_t color, is_given;
    };
    Wish mine{color.value_or(0), color.has_value()};
    std::vector<Wish> all(parent.place.size);
    Operation gather(parent, UCC_COLL_TYPE_ALLGATHER, {}, {}), barrier(parent, UCC_COLL_TYPE_BARRIER, {}, {});
    gather.args.src.info = {&mine, sizeof mine, UCC_DT_UINT8};
    gather.args.dst.info = {all.data(), all.size() * sizeof mine, UCC_DT_UINT8};
    gather.run();
    gather.result();
    std::set<int64_t> colors;
    for (Wish wish : all) {
        if (wish.is_given)
            colors.insert(wish.color);
    }
    OwnedTeam child;
    for (int64_t each : colors) {
        if (OwnedTeam started = parent.start_split(each == color))
            child = std::move(started);
    }
    std::unique_ptr<Team> team(child ? parent.finish(std::move(child)) : nullptr);
    barrier.run();
    barrier.result();
    return team ? std::optional(team.release()) : std::nullopt;
}

static void set_neighbors(Team &team, const std::vector<uint32_t> &sources, const std::vector<uint32_t> &destinations)
{
    check(tutti_team_set_neighbors(team.handle(), sources.size(), sources.data(), destinations.size(),
                                   destinations.data()));
    team.source_count = sources.size();
    team.destination_count = destinations.size();
}

static std::optional<std::string> failure(const Team &team)
{
    const char *cause = tutti_team_failure(team.handle());
    return cause ? std::optional<std::string>(cause) : std::nullopt;
}

static const std::array<std::string_view, 3> reproducible_names = {"no", "ordered", "exact"};

static void set_reproducible(const Team &team, const std::string &name)
{
    const auto *found = std::find(reproducible_names.begin(), reproducible_names.end(), name);
    if (found == reproducible_names.end())
        throw nb::value_error(("tutti: reproducible is no, ordered or exact, and not " + name).c_str());
    check(tutti_team_set_reproducible(team.handle(), tutti_reproducible_t(found - reproducible_names.begin())));
}

static void define_team(nb::module_ &module)
{
    nb::class_<Team> team(module, "Team", "Ranks that run collectives together. It ends with its last reference.");
    team.def_prop_ro("rank", [](const Team &self) { return self.place.rank; })
        .def_prop_ro("size", [](const Team &self) { return self.place.size; })
        .def_prop_ro("failure", failure, "Why the team has failed, or None.")
        .def_prop_ro(
            "failed_ranks", [](const Team &self) { return failed_ranks_of(self.handle()); },
            "The ranks whose loss failed it; after shrink, exactly those that were left out.")
        .def_prop_rw(
            "reproducible",
            [](const Team &self) { return std::string(reproducible_names.at(tutti_team_reproducible(self.handle()))); },
            set_reproducible, "no, ordered or exact, as in UCC_REPRODUCIBLE. All ranks set it alike.")
        .def("split", split, "color"_a.none(), nb::rv_policy::take_ownership,
             "All call it. Those with equal colours form a team, in their order here; None stays out.")
        .def("set_neighbors", set_neighbors, "sources"_a, "destinations"_a, "This rank's edges, given once.")
        .def(
            "abort", [](const Team &self) { check(tutti_team_abort(self.handle())); }, "Fails the team on all ranks.")
        .def("shrink", &Team::shrink, "Every survivor calls it, and gets a team of the survivors. This team fails.")
        .def("grow", &Team::grow, "port"_a = nb::none(), "newcomers"_a = nb::none(), nb::kw_only(),
             "timeout"_a = nb::none(),
             "All call it, rank 0 with its port. The result also has newcomers: by default all that wait, or else the "
             "first to come.")
        .def("__repr__", [](const Team &self) {
            return "<tutti.Team: rank " + std::to_string(self.place.rank) + " of " + std::to_string(self.place.size) +
                   ">";
        });
    define_reductions(team);
    define_movers(team);
    define_signals_and_messages(team);
}

static void define_request(nb::module_ &module)
{
    nb::class_<Request>(module, "Request", "A collective in progress. Leave its arrays alone until it has ended.")
        .def("test", &Request::test, "Advances it, and says whether it has ended. wait() then gives the outcome.")
        .def("wait", &Request::wait, "timeout"_a = nb::none(),
             nb::sig("def wait(self, timeout: float | None = None) -> typing.Any"),
             "Returns what the blocking form does. After TimeoutError or Ctrl-C it goes on.")
        .def(
            "__await__",
            [](nb::handle self) {
                return nb::module_::import_("tutti._awaiting").attr("outcome")(self).attr("__await__")();
            },
            nb::sig("def __await__(self) -> collections.abc.Generator[typing.Any, None, typing.Any]"))
        .def("_has_ended", [](const Request &self) { return self.usable().has_ended(); })
        .def("_begin_awaiting",
             [](const Request &self) {
                 int descriptor = -1;
                 self.usable().begin_waiting();
                 check(tutti_context_descriptor(self.usable().team.context, &descriptor));
                 return descriptor;
             })
        .def("_arm", [](const Request &self) {
            ucc_context_h context = self.usable().team.context;
            nb::gil_scoped_release unlocked;
            return tutti_context_arm(context) == UCC_OK;
        });
}

static void define_port(nb::module_ &module)
{
    nb::class_<Port>(module, "Port", "Where processes that start later wait until a team takes them in.")
        .def(nb::init<const std::optional<std::string> &>(), "host"_a = nb::none())
        .def_ro("address", &Port::address, "What tutti.join needs. It holds a key.")
        .def_prop_ro("waiting", &Port::waiting, "How many newcomers wait now.")
        .def("close", &Port::close);
}

} // namespace tutti

NB_MODULE(_core, module) // NOLINT: the macro's own
{
    using namespace tutti;
    load_library("lib/libucc.so.1");
    nb::set_leak_warnings(false); // the world lasts as long as the process
    nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
    define_port(module);
    define_request(module);
    define_team(module);
    module.def(
        "world_of_launcher", [] { return nb::cast(Team::of_launcher(), nb::rv_policy::reference); },
        nb::sig("def world_of_launcher() -> Team"));
    module.def("device_counts", device_counts, "How many collectives on device memory have taken each path.");
    module.def("alone", Team::alone, "A team of this process only, which can grow.");
    module.def("join", Team::join, "address"_a, nb::kw_only(), "order"_a = 0, "timeout"_a = nb::none(),
               "Waits at a port until a team takes this process in. Those that come together are ranked by `order`.");
}
