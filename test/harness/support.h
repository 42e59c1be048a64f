// Small things that every test needs: time, seeded numbers, the log, and what the process holds.
#ifndef TUTTI_HARNESS_SUPPORT_H
#define TUTTI_HARNESS_SUPPORT_H

#include <ucc/api/ucc.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace harness
{

double now();
void sleep_for(double seconds);

std::string format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));

// For a hang: requests in progress cannot be freed, so no later test could be trusted.
[[noreturn]] void fatal(const std::string &message);

// Throws std::runtime_error unless the status is UCC_OK.
void require(ucc_status_t status, const char *what);

// A well-mixed function of its arguments, so that every process can work out what any rank does.
uint64_t mix(uint64_t a, uint64_t b = 0, uint64_t c = 0);

// 0 to size - 1: in order, and shuffled.
std::vector<int> first_ranks(int size);
std::vector<int> shuffled(int size, uint64_t seed);

// What the library logs while `action` runs. The text is printed as well.
std::string capture_log(const std::function<void()> &action);
int occurrences(const std::string &text, const std::string &part);

struct Footprint {
    long resident_kib, peak_kib, mappings, descriptors, shared_kib;
};
Footprint footprint();
void reset_peak();
size_t heap_in_use(); // 0 under a sanitizer

// Has malloc keep large buffers for reuse, which saves most of a test's page faults.
void keep_freed_memory();

// The names in /dev/shm and the System V segments, or "": for a process that has namespaces of its own.
std::string shared_memory_left();

// While one lives, sched_yield does nothing in this thread. A thread that drives many ranks has nobody to yield
// to, and on a busy machine each yield would cost it a time slice.
class NoYield
{
public:
    explicit NoYield(bool wanted = true);
    ~NoYield();
    NoYield(const NoYield &) = delete;

private:
    bool before_;
};

} // namespace harness

#endif
