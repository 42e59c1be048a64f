#include "components/memory/arrays.h"

#include "harness/spec.h"

#include <ucc/api/tutti.h>

#include <algorithm>
#include <cmath>
#include <cstring>

using namespace harness;

namespace
{

struct Random {
    uint64_t seed, draws = 0;

    size_t below(size_t limit)
    {
        return mix(seed, draws++) % limit;
    }
};

// An element is one word, except in a generic datatype.
struct Word {
    ucc_datatype_t type;
    size_t size;
    void (*put)(char *place, int value);
};

template <class T> void put(char *place, int value)
{
    T converted = static_cast<T>(value);
    std::memcpy(place, &converted, sizeof converted);
}

const Word all_words[] = {{UCC_DT_UINT32, 4, put<uint32_t>}, {UCC_DT_UINT8, 1, put<uint8_t>},
                          {UCC_DT_INT16, 2, put<int16_t>},   {UCC_DT_FLOAT32, 4, put<float>},
                          {UCC_DT_FLOAT64, 8, put<double>},  {UCC_DT_INT128, 16, put<__int128>}};

class Array
{
public:
    std::vector<int> values; // of the words, in the order in which they travel
    ucc_datatype_t type;

    // Generic if `records` is not NULL.
    Array(Random &random, const Word &word, std::shared_ptr<Records> records, size_t elements)
        : type(word.type), word_(word), records_(std::move(records))
    {
        values.resize(elements * (records_ ? records_->words : 1));
        if (records_) {
            bool contiguous = records_->ops.flags & UCC_GENERIC_DT_OPS_FLAG_CONTIG;
            type = records_->type;
            lay_out({values.size()}, {contiguous ? 4 : 8});
        } else if (random.below(5) == 0) {
            lay_out({elements}, {ptrdiff_t(word.size)});
        } else {
            make_view(random, elements);
        }
    }
    ~Array()
    {
        if (type != word_.type && !records_)
            ucc_dt_destroy(type);
    }
    Array(const Array &) = delete;

    void *address()
    {
        return memory_.data() + origin_;
    }

    void store()
    {
        draw(memory_);
    }

    std::string check() const
    {
        std::vector<char> expected(memory_.size(), gap);
        draw(expected);
        if (expected != memory_)
            return format("byte %td of %zu is wrong",
                          std::mismatch(expected.begin(), expected.end(), memory_.begin()).first - expected.begin(),
                          memory_.size());
        return !records_ ? "" : records_->open_states ? "a state was not finished" : records_->problem;
    }

private:
    static constexpr char gap = '\xee';

    void draw(std::vector<char> &memory) const
    {
        for (size_t i = 0; i < values.size(); i++)
            word_.put(memory.data() + origin_ + offsets_[i], values[i]);
    }

    void lay_out(const std::vector<size_t> &extents, const std::vector<ptrdiff_t> &strides)
    {
        ptrdiff_t lowest = 0, highest = 0;
        for (size_t axis = 0; axis < extents.size(); axis++)
            (strides[axis] < 0 ? lowest : highest) += strides[axis] * std::max<ptrdiff_t>(extents[axis] - 1, 0);
        offsets_.resize(values.size());
        for (size_t i = 0; i < values.size(); i++)
            for (size_t axis = extents.size(), rest = i; rest; rest /= extents[axis])
                axis--, offsets_[i] += strides[axis] * ptrdiff_t(rest % extents[axis]);
        origin_ = 64 - lowest;
        memory_.assign(origin_ + highest + 64, gap);
    }

    // Any order of axes, with steps, padding and reversal; it may have more elements than are needed.
    void make_view(Random &random, size_t elements)
    {
        int dimensions = 1 + random.below(random.below(4) ? 3 : TUTTI_VIEW_MAX_DIMENSIONS);
        std::vector<size_t> extents(dimensions);
        for (int axis = dimensions - 1; axis >= 0; axis--) {
            extents[axis] = axis ? 1 + random.below(1 + 2 * std::pow(elements, 1.0 / (axis + 1))) : elements;
            elements = axis ? (elements + extents[axis] - 1) / extents[axis] : 0;
        }
        std::vector<ptrdiff_t> strides(dimensions);
        ptrdiff_t span = word_.size * (random.below(3) ? 1 : 2);
        for (int position : random.below(2) ? first_ranks(dimensions) : shuffled(dimensions, random.below(1000))) {
            int axis = dimensions - 1 - position;
            span += random.below(3) ? 0 : random.below(20);
            strides[axis] = random.below(5) ? span : -span;
            span *= extents[axis];
        }
        lay_out(extents, strides);
        require(tutti_dt_create_view(word_.type, dimensions, extents.data(), strides.data(), &type), "view");
    }

    const Word &word_;
    std::shared_ptr<Records> records_;
    std::vector<ptrdiff_t> offsets_;
    std::vector<char> memory_;
    ptrdiff_t origin_ = 0;
};

// One rank's source or destination, and the block in it for each peer.
struct Side {
    std::shared_ptr<Array> array;
    std::vector<uint32_t> counts, offsets;
    size_t elements = 0;
};

enum : uint64_t {
    gathers = UCC_COLL_TYPE_GATHER | UCC_COLL_TYPE_GATHERV | UCC_COLL_TYPE_ALLGATHER | UCC_COLL_TYPE_ALLGATHERV,
    scatters = UCC_COLL_TYPE_SCATTER | UCC_COLL_TYPE_SCATTERV,
    alltoalls = UCC_COLL_TYPE_ALLTOALL | UCC_COLL_TYPE_ALLTOALLV,
    reduce_scatters = UCC_COLL_TYPE_REDUCE_SCATTER | UCC_COLL_TYPE_REDUCE_SCATTERV,
};

// Every collective is a set of blocks, one from each rank to each, which a reduction adds up on arrival.
class Trial
{
public:
    Trial(int ranks, uint64_t seed, bool generic) : random_{seed}, ranks_(ranks)
    {
        do
            kind_ = all_kinds()[random_.below(all_kinds().size())];
        while (!has_data(kind_));
        const size_t record_words[] = {1, 3, 3, 7, 250, 1500};
        words_ = generic ? record_words[random_.below(std::size(record_words))] : 0;
        word_ = &all_words[generic ? 0 : random_.below(std::size(all_words))];
        count_ = random_.below(size_t(8) << random_.below(16)) /
                 std::max<size_t>(4 * words_, std::max<size_t>(word_->size, 4));
        root_ = random_.below(ranks);
        in_place_ = random_.below(3) == 0;
        average_ = !generic && word_->size <= 2 && random_.below(2);
        for (int rank = 0; rank < ranks; rank++)
            add_rank(rank);
    }

    std::string run(const Team &team)
    {
        std::vector<ucc_coll_args_t> args;
        args.reserve(ranks_);
        for (int rank = 0; rank < ranks_; rank++)
            args.push_back(arguments(rank));
        std::string problem;
        auto verify = [&](int) {
            for (int i = 0; i < 2 * ranks_ && problem.empty(); i++) {
                problem = (i % 2 ? destinations_ : sources_)[i / 2].array->check();
                problem += problem.empty() ? "" : format(" in the %s of rank %d", i % 2 ? "dst" : "src", i / 2);
            }
        };
        for (ucc_status_t status : run_collective(
                 team, args, 1 + random_.below(2), [&](int run) { load(run); }, verify))
            problem = status == UCC_OK ? problem : ucc_status_string(status);
        return problem.empty() ? ""
                               : format("%s of %zu x %zu x %zu bytes%s, root %d: ", kind_name(kind_), count_, words_,
                                        word_->size, in_place_ ? " in place" : "", root_) +
                                     problem;
    }

private:
    bool from_root() const
    {
        return kind_ & (scatters | UCC_COLL_TYPE_BCAST);
    }

    size_t count(int from, int to) const
    {
        if (is_rooted(kind_) && (from_root() ? from : to) != root_)
            return 0;
        if (!is_v(kind_))
            return count_;
        uint64_t key = kind_ & alltoalls ? mix(from) + mix(to) : kind_ & gathers ? from : to;
        return mix(random_.seed, key, 1) % 4 ? mix(random_.seed, key, 2) % (count_ + 1) : 0;
    }

    Side make_side(int rank, bool source)
    {
        bool split = kind_ & (source ? scatters | alltoalls | reduce_scatters : gathers | alltoalls);
        bool scattered = split && is_v(kind_) && !(kind_ & reduce_scatters);
        Side side{nullptr, std::vector<uint32_t>(ranks_), std::vector<uint32_t>(ranks_)};
        for (int peer : scattered ? shuffled(ranks_, random_.below(1000)) : first_ranks(ranks_)) {
            side.counts[peer] = source ? count(rank, peer) : count(peer, rank);
            side.offsets[peer] = split ? side.elements + (scattered ? random_.below(3) : 0) : 0;
            side.elements = std::max<size_t>(side.elements, side.offsets[peer] + side.counts[peer]);
        }
        // Both sides of a reduction have the same generic datatype.
        if (words_ && (source || !is_reduction(kind_)))
            records_ = std::make_shared<Records>(words_, random_.below(3) == 0);
        side.array = std::make_shared<Array>(random_, *word_, records_, side.elements);
        return side;
    }

    bool in_place(int rank) const
    {
        return kind_ == UCC_COLL_TYPE_BCAST || (in_place_ && (!is_rooted(kind_) || rank == root_));
    }

    void add_rank(int rank)
    {
        Side source = make_side(rank, true), destination = make_side(rank, false);
        if (in_place(rank) && (kind_ & gathers)) {
            source.array = destination.array;
            source.offsets.assign(ranks_, destination.offsets[rank]);
        } else if (in_place(rank) && (kind_ & (scatters | reduce_scatters))) {
            destination.array = source.array;
            destination.offsets.assign(ranks_, source.offsets[rank]);
            destination.elements = source.elements;
        } else if (in_place(rank)) {
            source.array = destination.array;
            source.offsets = destination.offsets;
            source.elements = destination.elements;
        }
        sources_.push_back(source);
        destinations_.push_back(destination);
    }

    template <class Info> static void describe(Info &info, Side &side, bool v, std::vector<uint32_t> &counts)
    {
        if (v)
            info.info_v = {side.array->address(), reinterpret_cast<ucc_count_t *>(counts.data()),
                           reinterpret_cast<ucc_aint_t *>(side.offsets.data()), side.array->type, UCC_MEMORY_TYPE_HOST};
        else
            info.info = {side.array->address(), side.elements, side.array->type, UCC_MEMORY_TYPE_HOST};
    }

    ucc_coll_args_t arguments(int rank)
    {
        Side &source = sources_[rank], &destination = destinations_[rank];
        ucc_coll_args_t args{};
        args.mask = UCC_COLL_ARGS_FIELD_FLAGS;
        args.flags = in_place_ && in_place(rank) ? UCC_COLL_ARGS_FLAG_IN_PLACE : 0;
        args.coll_type = kind_;
        args.op = average_ ? UCC_OP_AVG : UCC_OP_SUM;
        args.root = root_;
        describe(args.src, source, is_v(kind_) && (kind_ & (scatters | alltoalls)) && (rank == root_ || !from_root()),
                 source.counts);
        bool v = is_v(kind_) && !(kind_ & scatters) && (rank == root_ || !is_rooted(kind_));
        describe(args.dst, destination, v, kind_ & reduce_scatters ? source.counts : destination.counts);
        return args;
    }

    // Fills the memory, and leaves in `values` what it must hold afterwards.
    void load(int run)
    {
        size_t words = std::max<size_t>(words_, 1);
        std::vector<std::vector<int>> sent;
        for (int i = 0; i < 2 * ranks_; i++) {
            Array &array = *(i % 2 ? sources_ : destinations_)[i / 2].array;
            uint32_t state = mix(random_.seed, run, i);
            for (int &value : array.values)
                value = (state = state * 1664525 + 1013904223) >> 24;
            array.store();
            if (i % 2)
                sent.push_back(array.values);
        }
        for (int to = 0; to < ranks_; to++) {
            for (int from = 0, operands = count_operands(kind_, ranks_, to); from < operands; from++) {
                const int *in = sent[from].data() + sources_[from].offsets[to] * words;
                int *out = destinations_[to].array->values.data() + destinations_[to].offsets[from] * words;
                bool adds = is_reduction(kind_) && from > 0;
                int divisor = is_reduction(kind_) && average_ && from == operands - 1 ? operands : 1;
                for (size_t i = 0, end = count(from, to) * words; i < end; i++)
                    out[i] = (in[i] + (adds ? out[i] : 0)) / divisor;
            }
        }
    }

    Random random_;
    int ranks_, root_;
    ucc_coll_type_t kind_;
    const Word *word_;
    std::shared_ptr<Records> records_;
    size_t words_, count_;
    bool in_place_, average_;
    std::vector<Side> sources_, destinations_;
};

} // namespace

std::vector<ucc_status_t> run_collective(const Team &team, std::vector<ucc_coll_args_t> args, int runs,
                                         const std::function<void(int)> &before, const std::function<void(int)> &after)
{
    std::vector<ucc_coll_req_h> requests(team.size());
    std::vector<ucc_status_t> statuses(team.size());
    for (int rank : team.local()) {
        args[rank].mask |= UCC_COLL_ARGS_FIELD_FLAGS;
        args[rank].flags |= runs > 1 ? UCC_COLL_ARGS_FLAG_PERSISTENT : 0;
        require(ucc_collective_init(&args[rank], &requests[rank], team.handle(rank)), "init");
    }
    auto finished = [&] {
        std::transform(requests.begin(), requests.end(), statuses.begin(), ucc_collective_test);
        return std::count(statuses.begin(), statuses.end(), UCC_INPROGRESS) == 0;
    };
    for (int run = 0; run < runs; run++) {
        if (before)
            before(run);
        for (ucc_coll_req_h request : requests)
            require(ucc_collective_post(request), "post");
        if (!team.progress_until(finished))
            fatal("a collective hangs");
        if (after)
            after(run);
    }
    for (ucc_coll_req_h request : requests)
        require(ucc_collective_finalize(request), "finalize");
    return statuses;
}

std::string check_random_collective(const Team &team, uint64_t seed, bool generic)
{
    return Trial(team.size(), seed, generic).run(team);
}
