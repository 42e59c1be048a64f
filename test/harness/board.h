// An out-of-band allgather that owes nothing to the library. It works among threads, among ranks that one thread
// drives, and among processes forked after it was made.
#ifndef TUTTI_HARNESS_BOARD_H
#define TUTTI_HARNESS_BOARD_H

#include "harness/support.h"

namespace harness
{

class Board
{
public:
    // With `sleeps`, a test that finds the exchange unfinished naps: for callers that block.
    Board(int size, bool sleeps);
    ~Board();
    Board(const Board &) = delete;

    ucc_oob_coll_t oob(int rank);

    // Every exchange that is still to finish fails, as it does under a launcher that has seen a rank die.
    void fail();

    // How many exchanges this rank has begun.
    uint64_t exchanges(int rank) const;

    // How often a rank has broken the rules for using an OOB, or holds a request that it has not freed.
    int misuses() const;

    // Runs in each test of an exchange, with the rank and the number of exchanges that it has begun.
    std::function<void(int rank, uint64_t exchanges)> on_test;

private:
    struct Seat;
    static ucc_status_t begin(void *mine, void *all, size_t bytes, void *info, void **request);
    static ucc_status_t test(void *request);
    static ucc_status_t release(void *request);

    int size_;
    bool sleeps_;
    Seat *seats_;
};

} // namespace harness

#endif
