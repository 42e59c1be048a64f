// The extension's one translation unit: PyTorch's headers take half a minute in each.
#include "backend.hpp"

#include <pybind11/chrono.h>
#include <torch/csrc/utils/pybind.h>

namespace py = pybind11;

namespace tutti
{

using namespace py::literals;
using WithoutGil = py::call_guard<py::gil_scoped_release>;

static void define_options(py::module_ &module)
{
    auto copy = [](const GroupOptions &self, const py::args & /* memo */) {
        return c10::make_intrusive<GroupOptions>(self);
    };
    py::class_<GroupOptions, c10d::Backend::Options, c10::intrusive_ptr<GroupOptions>>(module, "Options")
        .def(py::init<Settings>(), "settings"_a = Settings())
        .def_readonly("settings", &GroupOptions::settings)
        .def_readwrite("group_name", &GroupOptions::group_name)
        .def_readwrite("global_ranks_in_group", &GroupOptions::global_ranks_in_group)
        .def("__copy__", copy)
        .def("__deepcopy__", copy);
}

static void define_backend(py::module_ &module)
{
    using Seconds = std::chrono::duration<double>;
    auto in_milliseconds = [](Seconds time) { return std::chrono::ceil<std::chrono::milliseconds>(clamped(time)); };
    auto set_timeout = [=](Backend &self, Seconds timeout) { self.setTimeout(in_milliseconds(timeout)); };
    py::class_<Backend, c10d::Backend, Backend::Ref>(module, "Backend")
        .def_property_readonly("options", [](const Backend &self) { return self.options; })
        .def_property_readonly("serial", &Backend::serial)
        .def("set_timeout", set_timeout)
        .def("_set_default_timeout", set_timeout)
        .def("failed_ranks", &Backend::failed_ranks, WithoutGil())
        // What PyTorch asks of the ranks that stay out of a subgroup, which have nothing to do here.
        .def("perform_nocolor_split", [](const Backend & /* self */, const py::object & /* device */) {});
    module.def(
        "create",
        [=](const Backend::Store &store, int rank, int size, Seconds timeout, GroupOptions options,
            const Backend *world, bool is_to_be_reconfigured) {
            options.timeout = in_milliseconds(timeout);
            return is_to_be_reconfigured
                       ? c10::make_intrusive<Backend>(rank, size, options)
                       : Backend::make(store, rank, size, options, world, options.global_ranks_in_group);
        },
        WithoutGil());
}

static void define_tags(py::module_ &module)
{
    py::class_<ThreadTag>(module, "ThreadTag").def(py::init<uint64_t, bool>());
    module.def("exchange_tag", &ThreadTag::exchange);
    module.def("mix", &mix);
    module.def("lineage", [](const c10d::Work *any) -> std::optional<std::pair<uint64_t, uint64_t>> {
        const auto *work = dynamic_cast<const Work *>(any);
        if (!work || is_message(work->identity.type))
            return std::nullopt;
        return std::pair(work->group, work->identity.lineage);
    });
}

} // namespace tutti

PYBIND11_MODULE(_backend, module)
{
    using namespace tutti;
    load_library("../tutti/lib/libucc.so.1");
    define_options(module);
    define_backend(module);
    define_tags(module);
#ifndef C10D_BACKEND_HAS_HOOKS
    module.def("flight_record", [] { return FlightRecorder::get().dump(); });
#endif
    module.def("device_counts", &device_counts);
    module.def("memory_counts", [] {
        tutti_memory_counts_t counts = tutti::tutti_memory_get_counts();
        return py::dict("mapped_bytes"_a = counts.mapped_bytes, "staged_bytes"_a = counts.staged_bytes);
    });
    module.def(
        "stop_threads",
        [] {
            CompletionThread &completion_thread = CompletionThread::get();
            nap_until([&] { return !completion_thread.held_streams; }, [] { return false; }, {});
            Team::finish_enqueued_at_exit();
            completion_thread.stop();
        },
        WithoutGil());
}
