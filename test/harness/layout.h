// The table of collectives: for one rank, its buffers, what goes where in them, and the arguments that say so.
#ifndef TUTTI_HARNESS_LAYOUT_H
#define TUTTI_HARNESS_LAYOUT_H

#include "harness/spec.h"

#include <memory>

namespace harness
{

// A run of elements in a buffer.
struct Piece {
    size_t offset, count;
    // Without a reduction, names the block. With one, the index of the run's first element in the vector.
    uint64_t content;
};

struct Side {
    std::unique_ptr<Buffer> buffer; // NULL where the rank has none
    std::vector<Piece> inputs, outputs;
    std::vector<uint64_t> counts, displacements; // storage for the arguments' arrays, in either width
};

class Layout
{
public:
    Layout(const Spec &spec, int members, int member);

    // Every field that the library must not read holds garbage.
    ucc_coll_args_t args;
    Side src, dst;

private:
    uint64_t choice(unsigned which, uint64_t limit) const;
    size_t block_count(int from, int to) const;
    Piece block(int from, int to) const;
    std::vector<Piece> arrange(std::vector<Piece> blocks, unsigned which) const;
    std::vector<Piece> blocks_from_all(int to) const;
    std::vector<Piece> blocks_to_all() const;

    char *allocate(Side &side, size_t count);
    ucc_memory_type_t memory_type() const;
    void describe_vector(ucc_coll_buffer_info_t &info, char *data, size_t count) const;
    void describe_blocks(ucc_coll_buffer_info_v_t &info, Side &side, const std::vector<Piece> &blocks) const;
    template <typename Union> void lay_all_blocks(Union &info, Side &side, const std::vector<Piece> &blocks);
    void lay_vector(ucc_coll_buffer_info_t &info, Side &side, size_t count);
    void lay_own_block(ucc_coll_buffer_info_t &info, Side &side, const Side &all, const Piece &among_all);

    void lay_gather(bool receives);
    void lay_scatter(bool sends);
    void lay_alltoall();
    void lay_reduce(bool receives);
    void lay_reduce_scatter();
    void lay_options();

    const Spec &spec_;
    int members_, me_;
    size_t element_;
    bool in_place_, as_bytes_, absolute_, wide_counts_, wide_displacements_;
};

} // namespace harness

#endif
