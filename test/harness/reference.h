// The serial reference: what each rank puts in, and what must come out. It shares no code with the library.
#ifndef TUTTI_HARNESS_REFERENCE_H
#define TUTTI_HARNESS_REFERENCE_H

#include "harness/support.h"

namespace harness
{

enum class Family { signed_integer, unsigned_integer, real, complex };

struct Datatype {
    ucc_datatype_t id;
    const char *name;
    size_t size;
    Family family;
};

const std::vector<Datatype> &datatypes();
const Datatype &datatype(ucc_datatype_t id);
const char *op_name(ucc_reduction_op_t op);
bool has_meaning(ucc_datatype_t type, ucc_reduction_op_t op);

// For the real types, by their size and id. Storing rounds to nearest even.
void store_real(ucc_datatype_t type, long double value, void *to);
long double load_real(ucc_datatype_t type, const void *from);

// Bytes that differ for every key.
void fill_stream(uint64_t key, char *to, size_t bytes);

// A reduction whose inputs are chosen so that the result is exact in any order of operands. For a scan, `operands`
// says how many of the first members make this result; it is 0 for other reductions.
class Reduction
{
public:
    Reduction(ucc_datatype_t type, ucc_reduction_op_t op, int members, size_t count, uint64_t seed, int operands = 0);

    void input(int member, char *to, size_t count) const;
    void result(size_t first, char *to, size_t count) const;

    // Compares values, not padding or the sign of zero.
    bool same(const char *a, const char *b) const;

private:
    void reduce_integers(size_t index, uint64_t seed);
    void reduce_floats(size_t index, uint64_t seed);
    char *element(int row, size_t index);
    void repeat(int row, size_t first, char *to, size_t count) const;

    const Datatype &type_;
    ucc_reduction_op_t op_;
    int members_, operands_;
    bool is_scan_;
    size_t period_;          // vectors repeat after a prime number of elements, so that long ones are cheap
    std::vector<char> rows_; // one period of each member's input, then of the result
};

} // namespace harness

#endif
