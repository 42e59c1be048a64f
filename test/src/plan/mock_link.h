// A link between ranks of one process, which matches and completes transfers in random order.
#ifndef TUTTI_TEST_PLAN_MOCK_LINK_H
#define TUTTI_TEST_PLAN_MOCK_LINK_H

#include "scenario.h"

#include <algorithm>
#include <deque>
#include <map>
#include <random>
#include <stdexcept>
#include <utility>

extern "C" const struct link ucp_link;

class MockLink
{
public:
    static inline MockLink *current;

    // With `buffering`, some sends complete before they are received.
    MockLink(uint64_t seed, bool buffering) : random(seed), buffers_sends(buffering)
    {
        current = this;
    }

    // Moves or completes one transfer. False if none can.
    bool step()
    {
        std::vector<Channel *> ready;
        for (auto &[key, channel] : channels)
            if (channel.receive && !channel.messages.empty())
                ready.push_back(&channel);
        if (ready.empty() && finished.empty())
            return false;
        size_t pick = random() % (ready.size() + finished.size());
        if (pick < ready.size()) {
            transfer *receive = ready[pick]->receive;
            if (deliver(*ready[pick]))
                finished.push_back(receive);
        } else {
            auto done = finished.begin() + static_cast<ptrdiff_t>(pick - ready.size());
            transfer *picked = *done;
            finished.erase(done);
            transfer_done(picked);
        }
        return true;
    }

    bool idle() const
    {
        auto empty = [](const auto &entry) { return !entry.second.receive && entry.second.messages.empty(); };
        return finished.empty() && std::all_of(channels.begin(), channels.end(), empty);
    }

    // Buffered messages are its own.
    bool holds_transfers() const
    {
        auto holds = [](const auto &entry) {
            return entry.second.receive || (!entry.second.messages.empty() && entry.second.messages.back().send);
        };
        return !finished.empty() || std::any_of(channels.begin(), channels.end(), holds);
    }

    // Every peer is reached through this one.
    static const struct link calls;

    // Transfers of a sub-task's later segments, within a later segment of the plan above.
    size_t in_nested_windows = 0;

private:
    struct Message {
        transfer *send; // null if the bytes are buffered
        std::vector<char> bytes;
    };

    struct Channel {
        std::deque<Message> messages;
        transfer *receive = nullptr;
    };

    Channel &channel_of(transfer *t, bool sending)
    {
        memset(transfer_state(t), 0xee, calls.state_bytes);
        const task &owner = *t->task;
        rank_t me = owner.group->members[owner.group->rank].peer, peer = owner.group->members[t->peer].peer;
        unsigned place = owner.choice.window > 1 ? (t->label >> owner.label_bits) % owner.choice.window : 0;
        in_nested_windows += owner.envelope.label && place;
        return channels[{sending ? me : peer, sending ? peer : me, t->label}];
    }

    static bool succeeded(transfer *t, ucc_status_t status)
    {
        if (status != UCC_OK)
            task_fail(t->task, status, "the mock link cannot reach a buffer");
        return status == UCC_OK;
    }

    static bool fetch(transfer *t, Message &message)
    {
        message = {nullptr, std::vector<char>(t->bytes)};
        return succeeded(t, buffer_read(t->buffer, message.bytes.data(), t->bytes));
    }

    // Returns whether the receive is complete.
    bool deliver(Channel &channel)
    {
        transfer *receive = std::exchange(channel.receive, nullptr), *send = channel.messages.front().send;
        Message message = std::move(channel.messages.front());
        channel.messages.pop_front();
        if (send && !fetch(send, message))
            return false;
        if (send)
            finished.push_back(send);
        if (message.bytes.size() == receive->bytes)
            return succeeded(receive, buffer_write(receive->buffer, message.bytes.data(), receive->bytes));
        task_fail_length(receive->task, receive->peer, receive->bytes, message.bytes.size());
        return false;
    }

    ucc_status_t send(transfer *t)
    {
        Channel &channel = channel_of(t, true);
        if (!channel.messages.empty() && channel.messages.back().send)
            throw std::runtime_error("two sends with one label");
        Message message = {t};
        bool buffered = buffers_sends && random() % 4;
        if (!buffered || fetch(t, message))
            channel.messages.push_back(message);
        else
            return UCC_INPROGRESS;
        return buffered ? UCC_OK : UCC_INPROGRESS;
    }

    ucc_status_t receive(transfer *t)
    {
        Channel &channel = channel_of(t, false);
        if (std::exchange(channel.receive, t))
            throw std::runtime_error("two receives with one label");
        return !channel.messages.empty() && random() % 2 && deliver(channel) ? UCC_OK : UCC_INPROGRESS;
    }

    ucc_status_t cancel(transfer *t)
    {
        for (auto &[key, channel] : channels) {
            if (channel.receive == t)
                channel.receive = nullptr;
            if (!channel.messages.empty() && channel.messages.back().send == t)
                channel.messages.pop_back();
        }
        finished.erase(std::remove(finished.begin(), finished.end(), t), finished.end());
        if (random() % 2)
            return UCC_OK;
        finished.push_back(t);
        return UCC_INPROGRESS;
    }

    std::mt19937_64 random;
    bool buffers_sends;
    std::map<std::tuple<rank_t, rank_t, uint16_t>, Channel> channels;
    std::vector<transfer *> finished;
};

inline const struct link MockLink::calls = {ucp_link.state_bytes,
                                            SCORE_FLAT,
                                            false,
                                            [](transfer *t) { return current->send(t); },
                                            [](transfer *t) { return current->receive(t); },
                                            [](transfer *t) { return current->cancel(t); }};

#endif
