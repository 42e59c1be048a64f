// The element types that the stencil example does not use.
#include <ucc/api/tutti/kokkos.hpp>

using tutti::Datatype;

static_assert(Datatype<int8_t>::value == UCC_DT_INT8 && Datatype<uint8_t>::value == UCC_DT_UINT8);
static_assert(Datatype<int16_t>::value == UCC_DT_INT16 && Datatype<uint16_t>::value == UCC_DT_UINT16);
static_assert(Datatype<int>::value == UCC_DT_INT32 && Datatype<unsigned>::value == UCC_DT_UINT32);
static_assert(Datatype<long long>::value == UCC_DT_INT64 && Datatype<size_t>::value == UCC_DT_UINT64);
static_assert(Datatype<bool>::value == UCC_DT_UINT8 && Datatype<float>::value == UCC_DT_FLOAT32);
static_assert(Datatype<Kokkos::complex<float>>::value == UCC_DT_FLOAT32_COMPLEX);
static_assert(Datatype<Kokkos::complex<double>>::value == UCC_DT_FLOAT64_COMPLEX);
