#include "harness/board.h"

#include <atomic>
#include <cstring>
#include <stdexcept>
#include <sys/mman.h>

namespace harness
{

struct Board::Seat {
    Board *board;
    std::atomic<uint64_t> published;
    std::atomic<bool> failed;
    uint64_t begun;
    int misuses;
    bool open, finished;
    void *mine, *all;
    size_t bytes;

    // A rank can be one exchange ahead of another, and no more.
    struct {
        size_t bytes;
        char data[1 << 16];
    } slots[2];
};

Board::Board(int size, bool sleeps) : size_(size), sleeps_(sleeps)
{
    void *memory = mmap(nullptr, size * sizeof(Seat), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        throw std::runtime_error("cannot map a board");
    seats_ = static_cast<Seat *>(memory);
    for (int rank = 0; rank < size; rank++)
        seats_[rank].board = this;
}

Board::~Board()
{
    munmap(seats_, size_ * sizeof(Seat));
}

ucc_oob_coll_t Board::oob(int rank)
{
    return {begin, test, release, &seats_[rank], static_cast<uint32_t>(size_), static_cast<uint32_t>(rank)};
}

void Board::fail()
{
    seats_->failed = true;
}

uint64_t Board::exchanges(int rank) const
{
    return seats_[rank].begun;
}

int Board::misuses() const
{
    int count = 0;
    for (int rank = 0; rank < size_; rank++)
        count += seats_[rank].misuses + seats_[rank].open;
    return count;
}

ucc_status_t Board::begin(void *mine, void *all, size_t bytes, void *info, void **request)
{
    Seat &seat = *static_cast<Seat *>(info);
    if (bytes > sizeof seat.slots->data)
        return UCC_ERR_NO_RESOURCE;
    seat.misuses += seat.open;
    seat.open = true;
    seat.finished = false;
    seat.mine = mine;
    seat.all = all;
    seat.bytes = bytes;
    seat.begun++;
    *request = &seat;
    return UCC_OK;
}

ucc_status_t Board::test(void *request)
{
    Seat &seat = *static_cast<Seat *>(request);
    Board &board = *seat.board;
    seat.misuses += seat.finished || !seat.open;
    if (board.on_test)
        board.on_test(static_cast<int>(&seat - board.seats_), seat.begun);

    // Like Open MPI's, this OOB first reads the contribution in a test.
    if (seat.published < seat.begun) {
        seat.slots[seat.begun % 2].bytes = seat.bytes;
        memcpy(seat.slots[seat.begun % 2].data, seat.mine, seat.bytes);
        seat.published = seat.begun;
    }
    for (int rank = 0; rank < board.size_; rank++) {
        if (board.seats_[rank].published >= seat.begun)
            continue;
        if (board.sleeps_)
            sleep_for(200e-6);
        return board.seats_->failed ? UCC_ERR_IO_ERROR : UCC_INPROGRESS;
    }
    for (int rank = 0; rank < board.size_; rank++) {
        const auto &slot = board.seats_[rank].slots[seat.begun % 2];
        seat.misuses += slot.bytes != seat.bytes;
        memcpy(static_cast<char *>(seat.all) + rank * seat.bytes, slot.data, seat.bytes);
    }
    seat.finished = true;
    return UCC_OK;
}

ucc_status_t Board::release(void *request)
{
    Seat &seat = *static_cast<Seat *>(request);
    seat.misuses += !seat.open;
    seat.open = false;
    return UCC_OK;
}

} // namespace harness
