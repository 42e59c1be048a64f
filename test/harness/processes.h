// Ranks as forked processes, which may be killed. The parent must not have used the library.
#ifndef TUTTI_HARNESS_PROCESSES_H
#define TUTTI_HARNESS_PROCESSES_H

#include "harness/board.h"

#include <sys/types.h>

namespace harness
{

class Processes
{
public:
    explicit Processes(int size);
    ~Processes();
    Processes(const Processes &) = delete;

    // A rank fails by throwing, and dies with the parent.
    void start(const std::function<void(int rank)> &body);

    Board &board()
    {
        return board_;
    }
    pid_t pid(int rank) const
    {
        return pids_[rank];
    }

    // Events that any of the processes may mark, and all can see. Numbers from first_free on are the test's own.
    enum Event { death, first_free, last_event = 31 };
    void mark(int event);
    void await(int event, int marks = 1) const;
    int marks(int event) const;
    // The time of the last mark.
    double when(int event) const;

    // Waits for all ranks, without the library.
    void meet();

    // Both mark `death`. The first is for the parent, the second for a rank.
    void kill(int rank);
    [[noreturn]] void die();

    // Reaps the ranks, and fails the board once one is dead. Returns "" if each ended well or by SIGKILL in time,
    // and else what happened, with the log.
    std::string join(double seconds = 40);

    // All that the ranks have printed.
    std::string log() const;

private:
    struct Mark;

    Board board_;
    std::vector<pid_t> pids_;
    Mark *marks_;
    int log_file_, meetings_ = 0;
};

// Whether this runs under test/hosts/fake_hosts.
bool has_fake_hosts();

// Moves the process to that host, counted from 1. One that is `apart` cannot see other processes, as on another
// machine.
void enter_host(int host, bool apart = false);

} // namespace harness

#endif
