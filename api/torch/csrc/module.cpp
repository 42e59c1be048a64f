// The extension's one translation unit: PyTorch's headers take half a minute in each.
#include "backend.hpp"

#include <torch/csrc/utils/pybind.h>

namespace py = pybind11;

PYBIND11_MODULE(_backend, module)
{
    using tutti::Backend;
    using WithoutGil = py::call_guard<py::gil_scoped_release>;

    py::class_<Backend, c10d::Backend, c10::intrusive_ptr<Backend>>(module, "Backend")
        .def("exchange_tag", &Backend::exchange_tag);
    module.def(
        "create",
        [](const c10d::DistributedBackendOptions &group, const Backend *world) {
            return c10::make_intrusive<Backend>(group, world);
        },
        WithoutGil());
    module.def(
        "stop_threads",
        [] {
            tutti::CompletionThread &completion_thread = tutti::CompletionThread::get();
            tutti::nap_until([&] { return !completion_thread.held_streams; }, [] { return false; }, {});
            completion_thread.stop();
        },
        WithoutGil());
}
