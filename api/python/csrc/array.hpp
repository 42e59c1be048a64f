// Whatever has the buffer protocol or DLPack, as a buffer of the library. Nothing is copied: strides become a view.
#pragma once

#include "../common/owners.hpp"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <cstring>
#include <optional>

namespace tutti
{

namespace nb = nanobind;

// An argument that is to become an Array. It has a type of its own for the sake of the signatures.
struct ArrayLike {
    nb::handle object;
};

class Array
{
public:
    // With `is_reduced`, the library must know what the elements are.
    Array(ArrayLike argument, const char *name, bool is_written, bool is_reduced) : name_(name)
    {
        if (!read_buffer(argument.object, is_written))
            read_dlpack(argument.object, is_written);
        std::optional<ucc_datatype_t> known = predefined(kind_, item_bytes);
        if (is_reduced && !known)
            throw nb::type_error(describe("has elements that can be moved but not reduced").c_str());
        datatype = known ? *known : UCC_DT_UINT8;
        per_item = known ? 1 : item_bytes;
        if (!known)
            add_axis(item_bytes, 1);
        make_view(item_bytes / per_item);
    }

    Array(const Array &) = delete;
    Array &operator=(const Array &) = delete;

    ~Array()
    {
        if (is_view_)
            ucc_dt_destroy(datatype);
    }

    ucc_coll_buffer_info_t info() const
    {
        return {data, items * per_item, datatype, memory};
    }

    bool is_boolean() const
    {
        return kind_ == Kind::Bool;
    }

    bool has_elements_of(const Array &other) const
    {
        return kind_ == other.kind_ && item_bytes == other.item_bytes;
    }

    bool is_same(const Array &other) const
    {
        return data == other.data && items == other.items && axes_ == other.axes_ &&
               std::equal(strides_, strides_ + axes_, other.strides_) &&
               std::equal(extents_, extents_ + axes_, other.extents_);
    }

    // Views may interleave, so only their first elements are compared.
    bool overlaps(const Array &other) const
    {
        if (!items || !other.items || is_view_ || other.is_view_)
            return items && other.items && data == other.data;
        return data < other.data + other.items * item_bytes && other.data < data + items * item_bytes;
    }

    bool starts_at(const Array &whole, size_t item) const
    {
        return !is_view_ && !whole.is_view_ && data == whole.data + item * item_bytes;
    }

    char *data = nullptr;
    size_t items = 1, item_bytes = 0;
    size_t per_item = 1; // elements of `datatype`
    ucc_datatype_t datatype = UCC_DT_UINT8;
    ucc_memory_type_t memory = UCC_MEMORY_TYPE_HOST;

private:
    enum class Kind { Other, Bool, Signed, Unsigned, Float, Bfloat, LongDouble, Complex, LongComplex };

    struct Exported {
        Py_buffer buffer{};
        ~Exported()
        {
            PyBuffer_Release(&buffer);
        }
    };

    static std::optional<ucc_datatype_t> predefined(Kind kind, size_t bytes)
    {
        static constexpr struct {
            Kind kind;
            size_t bytes;
            ucc_datatype_t datatype;
        } types[] = {
            {Kind::Float, 8, UCC_DT_FLOAT64},
            {Kind::Float, 4, UCC_DT_FLOAT32},
            {Kind::Float, 2, UCC_DT_FLOAT16},
            {Kind::Bfloat, 2, UCC_DT_BFLOAT16},
            {Kind::Signed, 8, UCC_DT_INT64},
            {Kind::Signed, 4, UCC_DT_INT32},
            {Kind::Signed, 2, UCC_DT_INT16},
            {Kind::Signed, 1, UCC_DT_INT8},
            {Kind::Unsigned, 8, UCC_DT_UINT64},
            {Kind::Unsigned, 4, UCC_DT_UINT32},
            {Kind::Unsigned, 2, UCC_DT_UINT16},
            {Kind::Unsigned, 1, UCC_DT_UINT8},
            {Kind::Bool, 1, UCC_DT_UINT8},
            {Kind::Complex, 8, UCC_DT_FLOAT32_COMPLEX},
            {Kind::Complex, 16, UCC_DT_FLOAT64_COMPLEX},
            {Kind::LongDouble, sizeof(long double), UCC_DT_FLOAT128},
            {Kind::LongComplex, 2 * sizeof(long double), UCC_DT_FLOAT128_COMPLEX},
        };
        for (const auto &type : types) {
            if (type.kind == kind && type.bytes == bytes)
                return type.datatype;
        }
        return std::nullopt;
    }

    // In the syntax of the struct module. Big-endian elements are of no kind that we know.
    Kind kind_of(const char *format) const
    {
        format += *format && std::strchr("@=<", *format);
        if (format[0] == 'Z' && format[1] && !format[2])
            return format[1] == 'g' ? Kind::LongComplex : Kind::Complex;
        bool is_in_name = false;
        for (const char *letter = format; *letter; letter++) {
            is_in_name ^= *letter == ':';
            if (*letter == 'O' && !is_in_name)
                throw nb::type_error(describe("holds Python objects").c_str());
        }
        return !format[0] || format[1]          ? Kind::Other
               : std::strchr("dfe", *format)    ? Kind::Float
               : std::strchr("bhilqn", *format) ? Kind::Signed
               : std::strchr("BHILQN", *format) ? Kind::Unsigned
               : *format == '?'                 ? Kind::Bool
               : *format == 'g'                 ? Kind::LongDouble
                                                : Kind::Other;
    }

    bool read_buffer(nb::handle object, bool is_written)
    {
        Py_buffer &buffer = exported_.buffer;
        if (!PyObject_CheckBuffer(object.ptr()))
            return false;
        if (PyObject_GetBuffer(object.ptr(), &buffer, PyBUF_RECORDS_RO)) {
            PyErr_Clear();
            return false;
        }
        if (is_written && buffer.readonly)
            throw nb::value_error(describe("is read-only").c_str());
        data = static_cast<char *>(buffer.buf);
        item_bytes = buffer.itemsize;
        kind_ = kind_of(buffer.format ? buffer.format : "B");
        items = item_bytes ? buffer.len / item_bytes : 0;
        for (int axis = 0; buffer.strides && axis < buffer.ndim; axis++)
            add_axis(buffer.shape[axis], buffer.strides[axis]);
        if (!buffer.strides)
            add_axis(items, buffer.itemsize);
        return true;
    }

    void read_dlpack(nb::handle object, bool is_written)
    {
        using Code = nb::dlpack::dtype_code;
        if (!nb::hasattr(object, "__dlpack_device__"))
            throw nb::type_error(describe("has neither the buffer protocol nor DLPack").c_str());
        int device = nb::cast<int>(nb::int_(object.attr("__dlpack_device__")()[0]));
        if (device == nb::device::cuda::value || device == nb::device::cuda_managed::value)
            memory = device == nb::device::cuda::value ? UCC_MEMORY_TYPE_CUDA : UCC_MEMORY_TYPE_CUDA_MANAGED;
        else if (device != nb::device::cpu::value && device != nb::device::cuda_host::value)
            throw nb::value_error(describe("is on a device that is not supported").c_str());
        // The producer puts its pending work ahead of the legacy default stream, which the collective then follows.
        nb::object source =
            memory == UCC_MEMORY_TYPE_HOST ? nb::borrow(object) : object.attr("__dlpack__")(nb::arg("stream") = 1);
        nb::ndarray<> writable;
        if (is_written ? !nb::try_cast(source, writable, false) : !nb::try_cast(source, tensor_, false))
            throw nb::value_error(describe("is read-only, needs a gradient or cannot be exported by DLPack").c_str());
        if (is_written)
            tensor_ = nb::ndarray<nb::ro>(writable);
        data = static_cast<char *>(const_cast<void *>(tensor_.data()));
        items = tensor_.size();
        nb::dlpack::dtype dtype = tensor_.dtype();
        if (dtype.bits % 8)
            throw nb::type_error(describe("has elements that are not whole bytes").c_str());
        item_bytes = size_t(dtype.bits / 8) * dtype.lanes;
        const std::pair<Code, Kind> kinds[] = {{Code::Int, Kind::Signed},      {Code::UInt, Kind::Unsigned},
                                               {Code::Float, Kind::Float},     {Code::Bfloat, Kind::Bfloat},
                                               {Code::Complex, Kind::Complex}, {Code::Bool, Kind::Bool}};
        for (auto [code, kind] : kinds)
            kind_ = uint8_t(code) == dtype.code && dtype.lanes == 1 ? kind : kind_;
        for (size_t axis = 0; axis < tensor_.ndim(); axis++)
            add_axis(tensor_.shape(axis), tensor_.stride(axis) * ptrdiff_t(item_bytes));
    }

    // Axes that follow each other in memory become one.
    void add_axis(size_t extent, ptrdiff_t stride)
    {
        if (extent == 1 || !items)
            return;
        if (axes_ && strides_[axes_ - 1] == stride * ptrdiff_t(extent))
            extent *= extents_[--axes_];
        if (axes_ == TUTTI_VIEW_MAX_DIMENSIONS)
            throw nb::value_error(describe("has more than 8 axes with gaps").c_str());
        extents_[axes_] = extent;
        strides_[axes_++] = stride;
    }

    void make_view(size_t element_bytes)
    {
        if (!axes_ || (axes_ == 1 && strides_[0] == ptrdiff_t(element_bytes)))
            return;
        is_view_ = tutti_dt_create_view(datatype, axes_, extents_, strides_, &datatype) == UCC_OK;
        if (!is_view_)
            throw nb::value_error(tutti_last_error());
    }

    std::string describe(const char *fault) const
    {
        return std::string("tutti: ") + name_ + ' ' + fault;
    }

    const char *name_;
    Exported exported_;
    nb::ndarray<nb::ro> tensor_;
    Kind kind_ = Kind::Other;
    bool is_view_ = false;
    unsigned axes_ = 0;
    size_t extents_[TUTTI_VIEW_MAX_DIMENSIONS];
    ptrdiff_t strides_[TUTTI_VIEW_MAX_DIMENSIONS];
};

} // namespace tutti

template <> struct nanobind::detail::type_caster<tutti::ArrayLike> {
    NB_TYPE_CASTER(tutti::ArrayLike, const_name("tutti._types.Array"))

    bool from_python(handle source, uint32_t /* flags */, cleanup_list * /* cleanup */) noexcept
    {
        value.object = source;
        return true;
    }
};
