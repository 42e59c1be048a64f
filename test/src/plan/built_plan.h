// One rank's plan for a scenario.
#ifndef TUTTI_TEST_PLAN_BUILT_PLAN_H
#define TUTTI_TEST_PLAN_BUILT_PLAN_H

#include "checker.h"

#include <algorithm>

inline bool is_transfer(const step &s)
{
    return s.kind == STEP_SEND || s.kind == STEP_RECEIVE;
}

class Plan
{
public:
    static inline Pool shared_pool; // for the task's group

    Plan() = default;
    Plan(const Plan &) = delete;

    void build(const task &built_for, size_t index, size_t count)
    {
        release();
        built = plan_build({&built_for, index, count});
        require(built, "no plan");
    }

    ~Plan()
    {
        release();
    }

    const plan *operator->() const
    {
        return built;
    }

    // Adds to `sent` and `received`, and returns the number of rounds.
    size_t measure(Measures &measures, size_t &sent, size_t &received) const
    {
        std::vector<rank_t> peers;
        size_t rounds = 0;
        const step *s = built->steps;
        for (; s->kind != STEP_END; s++) {
            rounds += s->kind == STEP_WAIT;
            if (!is_transfer(*s))
                continue;
            (s->kind == STEP_SEND ? sent : received) += s->length;
            if (peers.size() < 50 && std::find(peers.rbegin(), peers.rend(), s->peer) == peers.rend())
                peers.push_back(s->peer);
        }
        measures.bytes = std::max({measures.bytes, sent, received});
        measures.peers = std::max(measures.peers, peers.size());
        measures.steps = std::max(measures.steps, static_cast<size_t>(s - built->steps));
        measures.scratch = std::max(measures.scratch, built->scratch_bytes);
        return rounds;
    }

private:
    void release()
    {
        if (built)
            plan_release(built, &shared_pool);
    }

    plan *built = nullptr;
};

#endif
