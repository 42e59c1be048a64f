#include "harness/support.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <dirent.h>
#include <malloc.h>
#include <numeric>
#include <sched.h>
#include <stdexcept>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static thread_local bool yield_suppressed;

extern "C" __attribute__((visibility("default"))) int sched_yield() noexcept
{
    return yield_suppressed ? 0 : static_cast<int>(syscall(SYS_sched_yield));
}

namespace harness
{

NoYield::NoYield(bool wanted) : before_(yield_suppressed)
{
    yield_suppressed = yield_suppressed || wanted;
}

NoYield::~NoYield()
{
    yield_suppressed = before_;
}

double now()
{
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

void sleep_for(double seconds)
{
    usleep(static_cast<useconds_t>(seconds * 1e6));
}

std::string format(const char *pattern, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(text, sizeof text, pattern, arguments);
    va_end(arguments);
    return text;
}

void fatal(const std::string &message)
{
    fflush(stdout);
    fprintf(stderr, "FATAL in process %d: %s\n", getpid(), message.c_str());
    _exit(1);
}

void require(ucc_status_t status, const char *what)
{
    if (status != UCC_OK)
        throw std::runtime_error(format("%s: %s", what, ucc_status_string(status)));
}

uint64_t mix(uint64_t a, uint64_t b, uint64_t c)
{
    uint64_t state = 0;
    for (uint64_t word : {a, b, c}) {
        state += word + 0x9e3779b97f4a7c15;
        state = (state ^ state >> 30) * 0xbf58476d1ce4e5b9;
        state = (state ^ state >> 27) * 0x94d049bb133111eb;
        state ^= state >> 31;
    }
    return state;
}

std::vector<int> first_ranks(int size)
{
    std::vector<int> ranks(size);
    std::iota(ranks.begin(), ranks.end(), 0);
    return ranks;
}

std::vector<int> shuffled(int size, uint64_t seed)
{
    std::vector<int> order = first_ranks(size);
    for (int i = 1; i < size; i++)
        std::swap(order[i], order[mix(seed, i) % (i + 1)]);
    return order;
}

static std::string read_all(FILE *file)
{
    if (!file)
        throw std::runtime_error("cannot open a file of this process");
    std::string text;
    char part[4096];
    rewind(file);
    while (size_t bytes = fread(part, 1, sizeof part, file))
        text.append(part, bytes);
    fclose(file);
    return text;
}

std::string capture_log(const std::function<void()> &action)
{
    fflush(stdout);
    int saved = dup(STDOUT_FILENO), log = memfd_create("log", MFD_CLOEXEC);
    dup2(log, STDOUT_FILENO);
    auto restore = [&] {
        fflush(stdout);
        dup2(saved, STDOUT_FILENO);
        close(saved);
        std::string text = read_all(fdopen(log, "r"));
        fputs(text.c_str(), stdout);
        return text;
    };
    try {
        action();
    } catch (...) {
        restore();
        throw;
    }
    return restore();
}

int occurrences(const std::string &text, const std::string &part)
{
    int count = 0;
    for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1))
        count++;
    return count;
}

Footprint footprint()
{
    std::string status = read_all(fopen("/proc/self/status", "r"));
    auto field = [&](const char *name) { return std::stol(status.substr(status.find(name) + strlen(name))); };
    Footprint result{field("VmRSS:"), field("VmHWM:"), occurrences(read_all(fopen("/proc/self/maps", "r")), "\n"), 0};
    result.shared_kib = field("RssShmem:");
    if (DIR *folder = opendir("/proc/self/fd")) {
        while (readdir(folder))
            result.descriptors++;
        closedir(folder);
    }
    return result;
}

void reset_peak()
{
    if (FILE *file = fopen("/proc/self/clear_refs", "w")) {
        fputs("5", file);
        fclose(file);
    }
}

size_t heap_in_use()
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

void keep_freed_memory()
{
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
}

std::string shared_memory_left()
{
    std::string segments = read_all(fopen("/proc/sysvipc/shm", "r")), left = segments.substr(segments.find('\n') + 1);
    if (DIR *folder = opendir("/dev/shm")) {
        while (const dirent *entry = readdir(folder))
            left += entry->d_type == DT_DIR ? "" : format("/dev/shm/%s\n", entry->d_name);
        closedir(folder);
    }
    return left;
}

} // namespace harness
