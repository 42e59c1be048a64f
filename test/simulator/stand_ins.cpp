// What the linker gives the library in place of the clock, the host, the allocator and the local steps of a plan.
#include "simulator/world.h"

#include <cmath>
#include <ctime>
#include <malloc.h>
#include <utility>

extern "C" {
#include "exec/calibration.h"
#include "plan/operands.h"
#include "team/oob.h"
#include "topo/topo.h"
#include "util/shared_table.h"
}

using simulator::world;

namespace
{

bool is_in_rank()
{
    return world && world->running;
}

void *counted(void *block)
{
    count_memory(static_cast<int64_t>(malloc_usable_size(block)));
    return block;
}

void uncount(void *block)
{
    count_memory(-static_cast<int64_t>(malloc_usable_size(block)));
}

// The ranks share tables here, and would not in processes of their own. So each pays for all that it refers to.
template <typename Call> void *uncounted(Call call)
{
    simulator::Process *running = world ? std::exchange(world->running, nullptr) : nullptr;
    void *result = call();
    if (world)
        world->running = running;
    return result;
}

void *hold(void *table, size_t bytes)
{
    if (table && is_in_rank() && !world->running->tables.try_emplace(table, bytes, 0).first->second.second++)
        count_memory(static_cast<int64_t>(bytes));
    return table;
}

void drop(void *table)
{
    if (!table || !is_in_rank())
        return;
    auto &[bytes, uses] = world->running->tables.at(table);
    if (--uses)
        return;
    count_memory(-static_cast<int64_t>(bytes));
    world->running->tables.erase(table);
}

constexpr size_t REDUCTIONS = size_t{UCC_DT_PREDEFINED_LAST} * UCC_OP_LAST;

} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
extern "C" {

decltype(calloc) __real_calloc;
decltype(realloc) __real_realloc;
decltype(aligned_alloc) __real_aligned_alloc;
decltype(strdup) __real_strdup;
decltype(clock_gettime) __real_clock_gettime;
decltype(step_run_local) __real_step_run_local;
decltype(shared_table_new) __real_shared_table_new;
decltype(shared_table_seal) __real_shared_table_seal;
decltype(shared_table_release) __real_shared_table_release;
decltype(oob_test) __real_oob_test;
extern const reduction *const __real_exec_reductions[REDUCTIONS];
const reduction *__wrap_exec_reductions[REDUCTIONS];

void *__wrap_malloc(size_t bytes)
{
    return counted(__real_malloc(bytes));
}

void *__wrap_calloc(size_t count, size_t each)
{
    return counted(__real_calloc(count, each));
}

void *__wrap_aligned_alloc(size_t alignment, size_t bytes)
{
    return counted(__real_aligned_alloc(alignment, bytes));
}

void *__wrap_strdup(const char *text)
{
    return counted(__real_strdup(text));
}

void *__wrap_realloc(void *block, size_t bytes)
{
    uncount(block);
    return counted(__real_realloc(block, bytes));
}

void __wrap_free(void *block)
{
    uncount(block);
    __real_free(block);
}

void *__wrap_shared_table_new(size_t bytes)
{
    return hold(uncounted([&] { return __real_shared_table_new(bytes); }), bytes);
}

void *__wrap_shared_table_seal(void *table, size_t bytes)
{
    drop(table);
    return hold(uncounted([&] { return __real_shared_table_seal(table, bytes); }), bytes);
}

void __wrap_shared_table_release(void *table)
{
    drop(table);
    uncounted([&] { return __real_shared_table_release(table), nullptr; });
}

// Every rank has its buffer for the result, but all read one copy: 16,384 of them would be 60 GB to write.
ucc_status_t __wrap_oob_test(oob *oob)
{
    ucc_status_t status = __real_oob_test(oob);
    if (oob->request)
        oob->all = oob->request;
    return status;
}

int __wrap_clock_gettime(clockid_t clock, timespec *time)
{
    if (!is_in_rank())
        return __real_clock_gettime(clock, time);
    double seconds = 0, fraction = std::modf(world->running->now, &seconds);
    *time = {static_cast<time_t>(seconds) + 1, static_cast<long>(fraction * 1e9)};
    return 0;
}

int __wrap_sched_yield()
{
    return 0;
}

int __wrap_gethostname(char *name, size_t bytes)
{
    (void)snprintf(name, bytes, "host%u", is_in_rank() ? world->host_of(world->running->rank.rank) : 0);
    return 0;
}

// A descriptor for each rank's journal would pass the limit of a process.
int __wrap_anonymous_file(const char *, size_t)
{
    return -1;
}

void __wrap_topo_query(topo *result, const char *, unsigned)
{
    *result = {{0, 0, 0}, 32 * size_t{KIB}, MIB, 32 * size_t{MIB}, 64};
}

calibration __wrap_calibration_get()
{
    return {128};
}

const step *__wrap_step_run_local(task *task, const step *step, const buffer *spaces)
{
    // A stamp may have been in a message that was not held.
    if (step->kind == STEP_STAMP || step->kind == STEP_CHECK)
        return link_holds(SIZE_MAX) ? __real_step_run_local(task, step, spaces) : step + 1;
    size_t bytes = step->length;
    if (step->kind == STEP_GATHER)
        bytes *= step->count;
    else if (step->kind != STEP_COPY)
        bytes *= task->coll.reduction->element_size * std::max(step->count - 1, 1U);
    else if (buffer_same(step_buffer(step, spaces), step_buffer(step + 1, spaces)))
        bytes = 0;
    spend_local_bytes(bytes);
    if (link_holds(bytes))
        return __real_step_run_local(task, step, spaces);
    return step + 1 + (step->kind == STEP_GATHER ? 1 : step->count);
}
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

namespace
{

// The executor calls this kernel by itself, and does not tell it which reduction it is.
template <size_t index> void reduce_pair(void *out, const void *a, const void *b, size_t count)
{
    const reduction *real = __real_exec_reductions[index];
    spend_local_bytes(count * real->element_size);
    if (link_holds(count * real->element_size))
        real->pair(out, a, b, count);
}

template <size_t... indices> bool replace_reductions(std::index_sequence<indices...>) noexcept
{
    static reduction copies[REDUCTIONS];
    const decltype(reduction::pair) pairs[] = {reduce_pair<indices>...};
    for (size_t i = 0; i < REDUCTIONS; i++) {
        const reduction *real = __wrap_exec_reductions[i] = __real_exec_reductions[i];
        if (real && real->pair) {
            copies[i] = *real;
            copies[i].pair = pairs[i];
            __wrap_exec_reductions[i] = &copies[i];
        }
    }
    return true;
}

[[maybe_unused]] const bool are_replaced = replace_reductions(std::make_index_sequence<REDUCTIONS>());

} // namespace
