// The out-of-band allgather by which ranks find each other, over PyTorch's store.
#pragma once

#include "process.hpp"

#include <torch/csrc/distributed/c10d/Store.hpp>

#include <cstring>
#include <random>

namespace tutti
{

class Rendezvous
{
public:
    Rendezvous(c10d::Store &store, int rank, int size, Clock::duration timeout)
        : store_(store), rank_(rank), size_(size), timeout_(timeout)
    {
        if (rank != 0) {
            join_session();
            return;
        }
        session_ = random_name();
        seen_ = store.check({"tutti/seen"}) ? std::stoll(store.get_to_str("tutti/seen")) : 0;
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
    static constexpr size_t LONGEST_VALUE = 4 << 20; // half of what a TCPStore takes

    static std::string random_name()
    {
        std::random_device random;
        return c10::str(random(), '-', random(), '-', random());
    }

    template <typename... Parts> std::string key(const Parts &...parts) const
    {
        return c10::str("tutti/", session_, '/', round_, '/', parts...);
    }

    // A store outlives restarts and destroyed groups, and keeps their keys. So each rank asks for the name of this
    // session under a fresh name of its own, and rank 0 answers each question that no earlier rank 0 has.
    void answer_questions()
    {
        for (int64_t asked = store_.add("tutti/asked", 0); seen_ < asked;)
            unanswered_.push_back(++seen_);
        std::erase_if(unanswered_, [&](int64_t number) {
            std::string question = c10::str("tutti/question/", number);
            bool is_there = store_.check({question});
            if (is_there)
                store_.set("tutti/answer/" + store_.get_to_str(question), session_);
            return is_there;
        });
    }

    void join_session()
    {
        std::string name = random_name(), answer = "tutti/answer/" + name;
        store_.set(c10::str("tutti/question/", store_.add("tutti/asked", 1)), name);
        if (!await([&] { return store_.check({answer}); }))
            time_out({0});
        session_ = store_.get_to_str(answer);
    }

    template <typename Arrived> bool await(Arrived arrived)
    {
        bool complete = false;
        return nap_until([&] { return complete; }, [&] { return complete = arrived(); }, timeout_);
    }

    [[noreturn]] static void time_out(const std::vector<int> &missing)
    {
        C10_THROW_ERROR(DistStoreError, c10::str("tutti: timed out waiting for rank ", missing[0],
                                                 " to join the group; ", missing.size(), " still missing"));
    }

    [[noreturn]] void name_the_missing()
    {
        std::vector<int> missing;
        for (int rank = 1; rank < size_; rank++) {
            if (!store_.check({key(rank)}))
                missing.push_back(rank);
        }
        time_out(missing.empty() ? std::vector{0} : missing);
    }

    void collect(uint8_t *others, size_t bytes)
    {
        bool complete = await([&] {
            if (round_ == 1)
                answer_questions();
            return store_.add(key("count"), 0) == size_ - 1;
        });
        if (round_ == 1)
            store_.set("tutti/seen", c10::str(seen_));
        if (!complete)
            name_the_missing();
        std::vector<std::string> keys;
        for (int rank = 1; rank < size_; rank++)
            keys.push_back(key(rank));
        for (const std::vector<uint8_t> &value : store_.multiGet(keys)) {
            TORCH_CHECK_WITH(DistStoreError, value.size() == bytes, "tutti: the ranks run different versions of it");
            others = std::copy(value.begin(), value.end(), others);
        }
    }

    // Through rank 0, so that the store's operations grow with the ranks and not with their pairs.
    void allgather(const uint8_t *mine, uint8_t *all, size_t bytes)
    {
        round_++;
        if (rank_ == 0) {
            collect(std::copy_n(mine, bytes, all), bytes);
        } else {
            store_.set(key(rank_), std::vector<uint8_t>(mine, mine + bytes));
            store_.add(key("count"), 1);
        }
        for (size_t at = 0, total = bytes * size_; at < total; at += LONGEST_VALUE) {
            size_t length = std::min(LONGEST_VALUE, total - at);
            if (rank_ == 0) {
                store_.set(key("all/", at), std::vector<uint8_t>(all + at, all + at + length));
                continue;
            }
            if (!await([&] { return store_.check({key("all/", at)}); }))
                name_the_missing();
            std::vector<uint8_t> value = store_.get(key("all/", at));
            TORCH_CHECK_WITH(DistStoreError, value.size() == length, "tutti: the ranks run different versions of it");
            std::copy(value.begin(), value.end(), all + at);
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
    int64_t seen_ = 0;
    std::vector<int64_t> unanswered_;
    std::exception_ptr error_;
};

} // namespace tutti
