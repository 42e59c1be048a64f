// Contexts, teams and ports, and how one team comes out of another.
#pragma once

#include "../common/owners.hpp"

#include <nanobind/nanobind.h>

#include <chrono>
#include <cmath>
#include <mutex>
#include <optional>

namespace tutti
{

namespace nb = nanobind;

struct Error : std::runtime_error {
    using std::runtime_error::runtime_error;
};

inline void check(ucc_status_t status)
{
    if (status == UCC_OK)
        return;
    std::string text = std::string("tutti: ") + (*tutti_last_error() ? tutti_last_error() : ucc_status_string(status));
    if (status == UCC_ERR_INVALID_PARAM)
        throw nb::value_error(text.c_str());
    throw Error(text);
}

inline double seconds_of(std::optional<double> timeout)
{
    if (timeout && !(*timeout >= 0))
        throw nb::value_error("tutti: the timeout is not a number of seconds");
    return timeout.value_or(INFINITY);
}

// Calls wait(seconds) without the GIL until it says that the wait is over, and answers signals in between. Returns
// false at the timeout.
template <typename Wait> bool wait_until(Wait wait, double timeout = INFINITY)
{
    using Clock = std::chrono::steady_clock;
    const double signal_interval = 0.05;
    Clock::time_point start = std::isinf(timeout) ? Clock::time_point() : Clock::now();
    for (double left = timeout;;) {
        if (nb::gil_scoped_release unlocked; wait(std::min(left, signal_interval)))
            return true;
        if (PyErr_CheckSignals())
            throw nb::python_error();
        if ((left = timeout - std::chrono::duration<double>(Clock::now() - start).count()) <= 0)
            return false;
    }
}

// The same for one call of the library that asks whether to give up.
template <typename Call> void call_with_patience(std::optional<double> timeout, Call call)
{
    auto gives_up = [](void * /* argument */) -> int {
        nb::gil_scoped_acquire locked;
        return PyErr_Occurred() || PyErr_CheckSignals();
    };
    tutti_patience_t patience{seconds_of(timeout), gives_up};
    ucc_status_t status;
    {
        nb::gil_scoped_release unlocked;
        status = call(patience);
    }
    if (PyErr_Occurred())
        throw nb::python_error();
    check(status);
}

// Contexts last as long as the process.
inline ucc_context_h context_without_launcher()
{
    static Origin origin;
    static ucc_context_h context;
    if (context && !origin.inherited())
        return context;
    OwnedLib lib;
    ucc_context_params_t params{};
    check(open_lib(nullptr, {}, lib));
    check(ucc_context_create(lib.get(), &params, nullptr, &context));
    origin = Origin();
    (void)lib.release();
    return context;
}

class Port
{
public:
    explicit Port(const std::optional<std::string> &host)
    {
        tutti_port_h port = nullptr;
        check(tutti_port_open(context_without_launcher(), host ? host->c_str() : nullptr, &port));
        port_.reset(port);
        address = tutti_port_address(port);
    }

    // The GIL does not keep threads apart, since grow gives it up.
    std::unique_lock<std::mutex> claim()
    {
        std::unique_lock lock(mutex_, std::try_to_lock);
        if (!lock || !port_)
            throw nb::value_error(lock ? "tutti: the port is closed" : "tutti: the port is in use");
        return lock;
    }

    uint32_t waiting()
    {
        std::unique_lock lock = claim();
        return tutti_port_waiting(handle());
    }

    void close()
    {
        if (!port_)
            return;
        std::unique_lock lock = claim();
        port_.reset();
    }

    tutti_port_h handle() const
    {
        return port_.get();
    }

    std::string address;

private:
    std::mutex mutex_;
    OwnedPort port_;
};

class Team
{
public:
    Team(ucc_context_h context, OwnedTeam team) : context(context), place(place_in(team.get())), team_(std::move(team))
    {
    }

    // Its team is never destroyed: tutti.world() keeps it, and it is the library's.
    static Team *of_launcher()
    {
        tutti_world_t *world = nullptr;
        ucc_status_t status;
        {
            nb::gil_scoped_release unlocked;
            status = tutti_world_create(UCC_THREAD_MULTIPLE, nullptr, &world);
        }
        check(status);
        return new Team(world->context, OwnedTeam(world->team));
    }

    static Team *alone()
    {
        OwnedTeam team;
        check(make_team_of_one(context_without_launcher(), 0, team));
        return new Team(context_without_launcher(), std::move(team));
    }

    static Team *join(const std::string &address, uint64_t order, std::optional<double> timeout)
    {
        ucc_context_h context = context_without_launcher();
        return made_by(context, timeout, [&](tutti_patience_t patience, ucc_team_h *team) {
            return tutti_team_join(context, address.c_str(), order, patience, team);
        });
    }

    Team *grow(Port *port, std::optional<uint32_t> newcomers, std::optional<double> timeout) const
    {
        uint32_t count = newcomers ? *newcomers : port ? std::max(port->waiting(), 1U) : 0;
        std::unique_lock<std::mutex> lock = port ? port->claim() : std::unique_lock<std::mutex>();
        return made_by(context, timeout, [&, old = handle()](tutti_patience_t patience, ucc_team_h *team) {
            return tutti_team_grow(old, port ? port->handle() : nullptr, count, patience, team);
        });
    }

    Team *shrink() const
    {
        ucc_team_h survivors = nullptr;
        check(tutti_team_shrink(handle(), &survivors));
        return finish(OwnedTeam(survivors));
    }

    // Null for a rank that stays out.
    OwnedTeam start_split(bool is_included) const
    {
        ucc_team_h child = nullptr;
        check(ucc_team_create_from_parent(0, is_included, handle(), &child));
        return OwnedTeam(child);
    }

    Team *finish(OwnedTeam child) const
    {
        wait_until([&](double seconds) { return team_settles(context, child.get(), seconds); });
        check(ucc_team_create_test(child.get()));
        return new Team(context, std::move(child));
    }

    ucc_team_h handle() const
    {
        if (inherited())
            throw Error("tutti: a forked process cannot use its parent's team");
        return team_.get();
    }

    bool inherited() const
    {
        return team_.get_deleter().origin.inherited();
    }

    ucc_context_h const context;
    const Place place;
    size_t source_count = 0, destination_count = 0; // of its neighbours

private:
    template <typename Make> static Team *made_by(ucc_context_h context, std::optional<double> timeout, Make make)
    {
        OwnedTeam result;
        call_with_patience(timeout, [&](tutti_patience_t patience) {
            ucc_team_h team = nullptr;
            ucc_status_t status = make(patience, &team);
            result.reset(team);
            return status;
        });
        return new Team(context, std::move(result));
    }

    OwnedTeam team_;
};

} // namespace tutti
