// The out-of-band allgather by which ranks find each other, over PyTorch's store.
#pragma once

#include "process.hpp"

#include <torch/csrc/distributed/c10d/Store.hpp>
#include <ucc/api/ucc.h>

#include <cstring>
#include <numeric>
#include <random>

namespace tutti
{

class Rendezvous
{
public:
    Rendezvous(c10d::Store &store, int rank, int size, Clock::duration timeout)
        : store_(store), rank_(rank), size_(size), timeout_(timeout)
    {
        if (rank == 0)
            open_session();
        else
            join_session();
    }

    ucc_oob_coll_t oob()
    {
        auto finished = [](void *) { return UCC_OK; };
        return {allgather_callback, finished, finished, this, uint32_t(size_), uint32_t(rank_)};
    }

    // An exception cannot pass through the library, so it waits here.
    void rethrow() const
    {
        if (error_)
            std::rethrow_exception(error_);
    }

private:
    static std::string random_name()
    {
        std::random_device random;
        return c10::str(random(), '-', random(), '-', random());
    }

    std::string key(int round, int rank) const
    {
        return c10::str("tutti/", session_, '/', round, '/', rank);
    }

    // A store outlives restarts and destroyed groups, and keeps their keys. So each rank asks for the name of this
    // session under a fresh name of its own, and rank 0 answers whatever it finds until all have confirmed.
    void open_session()
    {
        session_ = random_name();
        std::vector<int> others(size_ - 1);
        std::iota(others.begin(), others.end(), 1);
        await(others, [&](int rank) {
            std::string question = c10::str("tutti/question/", rank);
            if (store_.check({key(0, rank)}))
                return true;
            if (store_.check({question}))
                store_.set("tutti/answer/" + store_.get_to_str(question), session_);
            return false;
        });
    }

    void join_session()
    {
        std::string name = random_name(), answer = "tutti/answer/" + name;
        store_.set(c10::str("tutti/question/", rank_), name);
        await({0}, [&](int) { return store_.check({answer}); });
        session_ = store_.get_to_str(answer);
        store_.set(key(0, rank_), name);
    }

    template <typename Arrived> void await(std::vector<int> missing, Arrived arrived)
    {
        auto look = [&] { return std::erase_if(missing, arrived) > 0; };
        if (!nap_until([&] { return missing.empty(); }, look, timeout_))
            C10_THROW_ERROR(DistStoreError, c10::str("tutti: timed out waiting for rank ", missing[0],
                                                     " to join the group; ", missing.size(), " still missing"));
    }

    void allgather(const uint8_t *mine, uint8_t *all, size_t bytes)
    {
        std::vector<std::string> keys(size_);
        std::vector<int> everyone(size_);
        std::iota(everyone.begin(), everyone.end(), 0);
        round_++;
        for (int rank : everyone)
            keys[rank] = key(round_, rank);
        store_.set(keys[rank_], std::vector<uint8_t>(mine, mine + bytes));

        // One question about all keys; they are asked for one by one only to name who is missing.
        bool complete = false;
        auto look = [&] { return complete = store_.check(keys); };
        if (!nap_until([&] { return complete; }, look, timeout_)) {
            timeout_ = 1ms;
            await(everyone, [&](int rank) { return store_.check({keys[rank]}); });
        }
        for (const std::vector<uint8_t> &value : store_.multiGet(keys)) {
            TORCH_CHECK_WITH(DistStoreError, value.size() == bytes, "tutti: the ranks run different versions of it");
            all = std::copy(value.begin(), value.end(), all);
        }
    }

    static ucc_status_t allgather_callback(void *mine, void *all, size_t bytes, void *self, void **request)
    {
        auto *rendezvous = static_cast<Rendezvous *>(self);
        *request = self;
        try {
            rendezvous->allgather(static_cast<uint8_t *>(mine), static_cast<uint8_t *>(all), bytes);
            return UCC_OK;
        } catch (...) {
            rendezvous->error_ = std::current_exception();
            return UCC_ERR_NO_MESSAGE;
        }
    }

    c10d::Store &store_;
    int rank_, size_, round_ = 0;
    Clock::duration timeout_;
    std::string session_;
    std::exception_ptr error_;
};

} // namespace tutti
