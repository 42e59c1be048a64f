// Describes a Kokkos::View to a collective: element type, layout and memory space. Needs C++17.
//
//     tutti::KokkosBuffer face(Kokkos::subview(grid, Kokkos::ALL, Kokkos::ALL, 1));
//     args.src.info = face.info();
#ifndef TUTTI_API_KOKKOS_HPP
#define TUTTI_API_KOKKOS_HPP

#include <Kokkos_Complex.hpp>
#include <Kokkos_Core.hpp>
#include <ucc/api/tutti/view.h>

#include <complex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace tutti
{

// Specialise it for a type of your own that has the bits of a predefined one, such as a 16-bit float.
template <class T, class = void> struct Datatype;

template <ucc_datatype_t id> using DatatypeIs = std::integral_constant<ucc_datatype_t, id>;

template <class T>
struct Datatype<T, std::enable_if_t<std::is_integral_v<T>>>
    : DatatypeIs<(std::is_signed_v<T> ? UCC_DT_INT8 : UCC_DT_UINT8) + UCC_PREDEFINED_DT(__builtin_ctz(sizeof(T)))> {
};
// clang-format off
template <> struct Datatype<float> : DatatypeIs<UCC_DT_FLOAT32> {};
template <> struct Datatype<double> : DatatypeIs<UCC_DT_FLOAT64> {};
template <> struct Datatype<long double> : DatatypeIs<UCC_DT_FLOAT128> {};
template <> struct Datatype<std::complex<float>> : DatatypeIs<UCC_DT_FLOAT32_COMPLEX> {};
template <> struct Datatype<std::complex<double>> : DatatypeIs<UCC_DT_FLOAT64_COMPLEX> {};
template <> struct Datatype<std::complex<long double>> : DatatypeIs<UCC_DT_FLOAT128_COMPLEX> {};
template <class T> struct Datatype<Kokkos::complex<T>> : Datatype<std::complex<T>> {};
// clang-format on

template <class Space> ucc_memory_type_t memory_type()
{
    // By name, because each space's class exists only in a Kokkos that was built for it.
    const std::string_view name = Space::name();
    if (name == "Cuda" || name == "CudaUVM")
        return name == "Cuda" ? UCC_MEMORY_TYPE_CUDA : UCC_MEMORY_TYPE_CUDA_MANAGED;
    if (name == "HIP" || name == "HIPManaged")
        return name == "HIP" ? UCC_MEMORY_TYPE_ROCM : UCC_MEMORY_TYPE_ROCM_MANAGED;
    if (!Kokkos::SpaceAccessibility<Kokkos::HostSpace, Space>::accessible)
        throw std::invalid_argument("no collective reaches the memory space " + std::string(name));
    return UCC_MEMORY_TYPE_HOST;
}

// Elements travel with the last index running fastest, whatever the layout. Keep this object, and the view's
// memory, until the requests that use them are finalized.
class KokkosBuffer
{
public:
    template <class View> explicit KokkosBuffer(const View &view)
    {
        using Element = typename View::non_const_value_type;
        constexpr unsigned dimensions = View::traits::dimension::rank;
        size_t extents[TUTTI_VIEW_MAX_DIMENSIONS] = {}, count = 1;
        ptrdiff_t strides[TUTTI_VIEW_MAX_DIMENSIONS] = {};
        for (unsigned i = dimensions; i-- > 0; count *= extents[i]) {
            extents[i] = view.extent(i);
            strides[i] = view.stride(i) * sizeof(Element);
            strided_ = strided_ || (extents[i] > 1 && view.stride(i) != count);
        }
        info_ = {const_cast<Element *>(view.data()), count, Datatype<Element>::value,
                 memory_type<typename View::memory_space>()};
        if (!strided_)
            return;
        ucc_status_t status = tutti_dt_create_view(info_.datatype, dimensions, extents, strides, &info_.datatype);
        if (status != UCC_OK)
            throw std::runtime_error(std::string("tutti_dt_create_view: ") + ucc_status_string(status));
    }

    ~KokkosBuffer()
    {
        if (strided_)
            ucc_dt_destroy(info_.datatype);
    }

    KokkosBuffer(const KokkosBuffer &) = delete;
    KokkosBuffer &operator=(const KokkosBuffer &) = delete;

    // Not for a temporary, whose datatype would be gone before the collective starts.
    const ucc_coll_buffer_info_t &info() const &
    {
        return info_;
    }
    void info() const && = delete;

private:
    ucc_coll_buffer_info_t info_{};
    bool strided_ = false;
};

} // namespace tutti

#endif
