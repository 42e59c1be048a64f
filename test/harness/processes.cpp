#include "harness/processes.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <fcntl.h>
#include <fstream>
#include <sched.h>
#include <stdexcept>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace harness
{

struct Processes::Mark {
    std::atomic<double> time;
    std::atomic<int> count;
};

constexpr int meeting = Processes::last_event + 1, mark_count = meeting + 1;

Processes::Processes(int size) : board_(size, true), pids_(size), log_file_(memfd_create("log", MFD_CLOEXEC))
{
    void *memory = mmap(nullptr, mark_count * sizeof(Mark), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || fcntl(log_file_, F_SETFL, O_APPEND) != 0)
        throw std::runtime_error("cannot prepare for processes");
    marks_ = static_cast<Mark *>(memory);
}

Processes::~Processes()
{
    for (pid_t pid : pids_)
        if (pid && ::kill(pid, SIGKILL) == 0)
            waitpid(pid, nullptr, 0);
    munmap(marks_, mark_count * sizeof(Mark));
    close(log_file_);
}

void Processes::start(const std::function<void(int rank)> &body)
{
    fflush(nullptr);
    for (size_t rank = 0; rank < pids_.size(); rank++) {
        pid_t pid = fork();
        if (pid < 0)
            throw std::runtime_error("cannot fork");
        pids_[rank] = pid;
        if (pid)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(log_file_, STDOUT_FILENO);
        dup2(log_file_, STDERR_FILENO);
        try {
            body(static_cast<int>(rank));
        } catch (const std::exception &error) {
            fatal(format("rank %zu: ", rank) + error.what());
        }
        exit(0);
    }
}

void Processes::mark(int event)
{
    marks_[event].time = now();
    marks_[event].count++;
}

int Processes::marks(int event) const
{
    return marks_[event].count;
}

double Processes::when(int event) const
{
    return marks_[event].time;
}

void Processes::await(int event, int marks) const
{
    for (double start = now(); marks_[event].count < marks; sleep_for(500e-6))
        if (now() - start > 120)
            fatal(format("event %d never came:\n", event) + log());
}

void Processes::meet()
{
    mark(meeting);
    await(meeting, ++meetings_ * static_cast<int>(pids_.size()));
}

void Processes::kill(int rank)
{
    mark(death);
    ::kill(pids_[rank], SIGKILL);
}

void Processes::die()
{
    fflush(nullptr);
    mark(death);
    raise(SIGKILL);
    abort();
}

std::string Processes::join(double seconds)
{
    std::string problem;
    for (double start = now(); problem.empty(); sleep_for(2e-3)) {
        for (size_t rank = 0; rank < pids_.size(); rank++) {
            int status = 0;
            if (!pids_[rank] || waitpid(pids_[rank], &status, WNOHANG) != pids_[rank]) {
                problem += pids_[rank] && now() - start > seconds ? format("rank %zu hangs\n", rank) : "";
                continue;
            }
            pids_[rank] = 0;
            if (status != 0)
                board_.fail();
            if (status != 0 && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL && marks(death)))
                problem += format("rank %zu ended with the wait status %#x\n", rank, status);
        }
        if (problem.empty() && *std::max_element(pids_.begin(), pids_.end()) == 0)
            return "";
    }
    return problem + log();
}

std::string Processes::log() const
{
    std::string text(lseek(log_file_, 0, SEEK_END), '\0');
    text.resize(std::max<ssize_t>(0, pread(log_file_, text.data(), text.size(), 0)));
    return text;
}

bool has_fake_hosts()
{
    return access("/run/fake_hosts", F_OK) == 0;
}

void enter_host(int host, bool apart)
{
    std::string pid;
    std::ifstream(format("/run/fake_hosts/host%d.pid", host)) >> pid;
    for (const char *space : {"net", "ipc", "uts", "mnt"}) {
        int file = open(format("/proc/%s/ns/%s", pid.c_str(), space).c_str(), O_RDONLY);
        if (setns(file, 0) != 0)
            fatal(format("cannot enter host %d: %m", host));
        close(file);
    }
    if (apart && unshare(CLONE_NEWPID) != 0)
        fatal("cannot make a PID namespace");
    if (pid_t inner = apart ? fork() : 0) {
        int status = 0;
        waitpid(inner, &status, 0);
        _exit(status != 0);
    }
}

} // namespace harness
