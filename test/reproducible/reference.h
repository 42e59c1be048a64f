// What docs/semantics.md says that a reproducible reduction gives, worked out by MPFR. And operands that are hard.
#ifndef TUTTI_TEST_REPRODUCIBLE_REFERENCE_H
#define TUTTI_TEST_REPRODUCIBLE_REFERENCE_H

#include <random>
#include <string>
#include <ucc/api/tutti.h>
#include <vector>

namespace reproducible
{

using Bytes = std::vector<char>;

struct Format {
    size_t bytes;
    int precision, most_exponent; // every finite value is below 2 to the second
};

struct Type {
    const char *name;
    ucc_datatype_t datatype;
    Format format;
    size_t parts;

    size_t size() const
    {
        return format.bytes * parts;
    }
};

const std::vector<Type> &types();
const Type &type_of(ucc_datatype_t datatype);
std::vector<ucc_reduction_op_t> operations(const Type &type);

// One vector for each rank. Elements differ in what is hard about them: ties, cancellation, overflow, NaN and so on.
std::vector<Bytes> hard_operands(const Type &type, size_t ranks, size_t count, std::mt19937_64 &random);

// Of the first `ranks` operands.
Bytes expected(const Type &type, ucc_reduction_op_t op, tutti_reproducible_t reproducible,
               const std::vector<Bytes> &operands, size_t ranks);

// Empty if `found` has the elements of `wanted` from `first` on, over and over.
std::string difference(const Type &type, const Bytes &wanted, size_t first, const char *found, size_t count);

// While one lives, this thread rounds in another direction and flushes subnormals.
class OddFloatMode
{
public:
    explicit OddFloatMode(int direction);
    ~OddFloatMode();
    OddFloatMode(const OddFloatMode &) = delete;
    bool still_holds() const;

private:
    int direction_;
};

} // namespace reproducible

#endif
