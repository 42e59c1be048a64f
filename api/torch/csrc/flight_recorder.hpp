// The last operations of this process and their states, for a PyTorch whose own recorder is closed to other backends.
#pragma once

#include <ATen/core/Tensor.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <torch/csrc/distributed/c10d/Utils.hpp>

#include <mutex>

namespace tutti
{

struct GroupFacts {
    std::string name;
    std::vector<uint64_t> global_ranks;
};

class FlightRecorder
{
public:
    struct Operation {
        std::shared_ptr<const GroupFacts> group;
        const char *title;
        uint64_t number;
        bool is_message;
        std::chrono::milliseconds timeout;
    };

    static FlightRecorder &get()
    {
        static auto *recorder = new FlightRecorder; // other threads may record while the process exits
        return *recorder;
    }

    // Returns its id, or 0 if recording is off.
    uint64_t record(const Operation &operation, at::TensorList inputs, at::TensorList outputs)
    {
        if (!capacity_)
            return 0;
        std::lock_guard lock(mutex_);
        Entry &entry = entries_.size() < capacity_ ? entries_.emplace_back() : entries_[count_ % capacity_];
        entry.operation = operation;
        entry.id = ++count_;
        entry.created = now();
        entry.completed = 0;
        entry.is_retired = false;
        entry.inputs.assign(inputs);
        entry.outputs.assign(outputs);
        return entry.id;
    }

    // As in PyTorch's, one that has failed is retired and not completed.
    void retire(uint64_t id, bool has_succeeded)
    {
        std::lock_guard lock(mutex_);
        Entry &entry = entries_[(id - 1) % capacity_];
        if (entry.id != id)
            return;
        entry.is_retired = true;
        entry.completed = has_succeeded ? now() : 0;
    }

    // In the format of PyTorch's dumps.
    pybind11::dict dump()
    {
        namespace py = pybind11;
        using namespace py::literals;
        std::unique_lock lock(mutex_);
        std::vector<Entry> entries = entries_;
        lock.unlock();
        std::ranges::sort(entries, {}, &Entry::id);
        py::list listed;
        py::dict groups;
        for (const Entry &entry : entries) {
            const Operation &operation = entry.operation;
            const std::string &name = operation.group->name;
            groups[name.c_str()] =
                py::dict("name"_a = name, "desc"_a = "", "ranks"_a = py::str(py::cast(operation.group->global_ranks)));
            py::dict item("record_id"_a = entry.id - 1, "op_id"_a = entry.id - 1, "pg_id"_a = py::len(groups) - 1,
                          "process_group"_a = py::make_tuple(name, ""), "profiling_name"_a = operation.title,
                          "is_p2p"_a = operation.is_message, "retired"_a = entry.is_retired,
                          "state"_a = entry.completed ? "completed" : "scheduled", "frames"_a = py::list(),
                          "time_created_ns"_a = entry.created, "timeout_ms"_a = operation.timeout.count());
            item["collective_seq_id"] = operation.is_message ? 0 : operation.number;
            item["p2p_seq_id"] = operation.is_message ? operation.number : 0;
            item["time_discovered_completed_ns"] = entry.completed ? py::cast(entry.completed) : py::none();
            entry.inputs.describe(item, "input_sizes", "input_dtypes");
            entry.outputs.describe(item, "output_sizes", "output_dtypes");
            listed.append(item);
        }
        return py::dict("version"_a = "2.10", "entries"_a = listed, "pg_config"_a = groups);
    }

private:
    // For each tensor its dtype, its number of dimensions and its sizes.
    class Shapes
    {
    public:
        void assign(at::TensorList tensors)
        {
            numbers_.clear();
            for (const at::Tensor &tensor : tensors) {
                c10::IntArrayRef sizes = tensor.is_nested() ? c10::IntArrayRef() : tensor.sizes();
                numbers_.append({int64_t(tensor.scalar_type()), int64_t(sizes.size())});
                numbers_.append(sizes.begin(), sizes.end());
            }
        }

        void describe(pybind11::dict &item, const char *sizes_key, const char *dtypes_key) const
        {
            pybind11::list sizes, dtypes;
            for (const int64_t *at = numbers_.begin(); at != numbers_.end(); at += 2 + at[1]) {
                dtypes.append(c10::toString(c10::ScalarType(at[0])));
                sizes.append(std::vector(at + 2, at + 2 + at[1]));
            }
            item[sizes_key] = sizes;
            item[dtypes_key] = dtypes;
        }

    private:
        c10::SmallVector<int64_t, 4> numbers_;
    };

    struct Entry {
        Operation operation;
        uint64_t id;
        int64_t created, completed;
        bool is_retired;
        Shapes inputs, outputs;
    };

    static int64_t now()
    {
        return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
    }

    // PyTorch's own settings and default.
    const size_t capacity_ =
        std::max(c10d::getCvarInt({"TORCH_FR_BUFFER_SIZE", "TORCH_NCCL_TRACE_BUFFER_SIZE"}, 2000), 0);
    std::mutex mutex_;
    std::vector<Entry> entries_;
    uint64_t count_ = 0;
};

} // namespace tutti
