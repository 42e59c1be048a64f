// Running a call, at once or as a request.
#pragma once

#include "call.hpp"

#include <list>
#include <utility>

namespace tutti
{

class Operation : public Call
{
public:
    using Call::Call;
    Operation(const Operation &) = delete;
    Operation &operator=(const Operation &) = delete;

    ~Operation()
    {
        if (request_ && !team.inherited())
            ucc_collective_finalize(request_);
    }

    // An exception from a signal handler aborts the team, since the caller has no request to wait for.
    void run()
    {
        args.flags |= UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY;
        ucc_team_h handle = team.handle();
        ucc_status_t started = UCC_OK;
        try {
            wait_until([&](double seconds) {
                return (!request_ && (started = begin(handle)) != UCC_OK) || ends_within(seconds);
            });
        } catch (const nb::python_error &) {
            nb::gil_scoped_release unlocked;
            tutti_team_abort(handle);
            ends_within(INFINITY);
            throw;
        }
        check_start(started);
    }

    void start()
    {
        ucc_team_h handle = team.handle();
        ucc_status_t started;
        {
            nb::gil_scoped_release unlocked;
            started = begin(handle);
            stand_by(0);
        }
        check_start(started);
    }

    bool has_ended() const
    {
        return ucc_collective_test(request_) != UCC_INPROGRESS;
    }

    bool ends_within(double seconds) const
    {
        return has_ended() || tutti_collective_wait_for(request_, seconds) != UCC_INPROGRESS;
    }

    // A receive may stay unmatched for as long as nobody waits for it.
    void stand_by(double watch_seconds) const
    {
        if (request_ && is_receive() && !is_awaited_)
            tutti_collective_stand_by(request_, watch_seconds);
    }

    void begin_waiting()
    {
        if (is_receive() && !std::exchange(is_awaited_, true))
            tutti_collective_await(request_);
    }

    // Of one that has ended: None, or a receive's source and count.
    nb::object result() const
    {
        if (ucc_collective_test(request_) != UCC_OK) {
            const char *cause = tutti_team_failure(team.handle());
            throw Error(std::string("tutti: the team has failed: ") +
                        (cause ? cause : ucc_status_string(ucc_collective_test(request_))));
        }
        if (!is_receive())
            return nb::none();
        uint32_t source = 0;
        size_t bytes = 0;
        check(tutti_collective_received(request_, &source, &bytes));
        return nb::make_tuple(source, bytes / std::max<size_t>(src->item_bytes, 1));
    }

private:
    bool is_receive() const
    {
        return args.flags & TUTTI_COLL_ARGS_FLAG_RECEIVE;
    }

    ucc_status_t begin(ucc_team_h handle)
    {
        ucc_status_t status = ucc_collective_init(&args, &request_, handle);
        if (status != UCC_OK)
            return status;
        return is_on_device() ? tutti_collective_post_after(request_, nullptr) : ucc_collective_post(request_);
    }

    static void check_start(ucc_status_t status)
    {
        check(status == UCC_ERR_NOT_SUPPORTED ? UCC_ERR_INVALID_PARAM : status);
    }

    ucc_coll_req_h request_ = nullptr;
    bool is_awaited_ = false;
};

class Request
{
public:
    explicit Request(std::unique_ptr<Operation> operation) : held_{nb::find(operation->team), std::move(operation)}
    {
        release_orphans();
        held_.operation->start();
    }

    Request(const Request &) = delete;
    Request &operator=(const Request &) = delete;

    // One that still runs keeps its arrays and its team.
    ~Request()
    {
        if (!held_.operation->has_ended())
            orphans().push_back(std::move(held_));
    }

    bool test()
    {
        const double watch_seconds = 0.5; // the library looks for lost peers several times within this
        Operation &operation = usable();
        if (!operation.has_ended()) {
            nb::gil_scoped_release unlocked;
            operation.stand_by(watch_seconds);
            tutti_context_advance(operation.team.context);
        }
        return operation.has_ended();
    }

    nb::object wait(std::optional<double> timeout)
    {
        Operation &operation = usable();
        if (timeout)
            operation.stand_by(seconds_of(timeout));
        else
            operation.begin_waiting();
        if (!wait_until([&](double seconds) { return operation.ends_within(seconds); }, seconds_of(timeout))) {
            PyErr_SetString(PyExc_TimeoutError, "tutti: the request is still running");
            throw nb::python_error();
        }
        return operation.result();
    }

    Operation &usable() const
    {
        held_.operation->team.handle();
        return *held_.operation;
    }

private:
    struct Held {
        nb::object team;
        std::unique_ptr<Operation> operation;
    };

    // Never destroyed, since the interpreter has gone by then.
    static std::list<Held> &orphans()
    {
        static auto *all = new std::list<Held>;
        return *all;
    }

    // Releasing an array may run any Python code, so that comes after the list has been put right.
    static void release_orphans()
    {
        std::list<Held> ended;
        for (auto next = orphans().begin(); next != orphans().end();) {
            auto orphan = next++;
            if (orphan->operation->has_ended())
                ended.splice(ended.end(), orphans(), orphan);
        }
    }

    Held held_;
};

} // namespace tutti
