/* What tl/shm needs of the kernel, between real processes. Each argument names a case. */
#include "team/context.h"
#include "team/fabric.h"
#include "tl/shm/single_copy.h"
#include "tools/bench/harness/calls.h"
#include "tools/bench/harness/job.h"

#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPECT(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

enum { RANKS = 2, WORDS = 128 * KIB };

static int to_bystander[2], from_bystander[2];

static struct shm *shm_at(const struct job_rank *self)
{
    struct shm *shm = shm_of(self->context->fabric);
    EXPECT(shm && shm->host_ranks == RANKS);
    return shm;
}

static void broadcast(const struct job_rank *self)
{
    static uint64_t words[WORDS];
    for (size_t i = 0; i < WORDS; i++)
        words[i] = self->rank ? 0 : 3 * i + 1;
    ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_BCAST,
                            .src.info = {words, WORDS, UCC_DT_UINT64, UCC_MEMORY_TYPE_HOST}};
    finish_collective(self->context, post_collective(self->team, args));
    for (size_t i = 0; i < WORDS; i++)
        EXPECT(words[i] == 3 * i + 1);
}

/* Every page is read by the other rank first, so it is not our look that places it. */
static void area_is_on_own_node(const struct job_rank *self, size_t page_bytes)
{
    const struct shm *shm = shm_at(self);
    size_t area_bytes = shm->segment_bytes / RANKS;
    unsigned cpu, node;
    EXPECT(syscall(SYS_getcpu, &cpu, &node, NULL) == 0 && node == (unsigned)self->rank);
    EXPECT(shm->fabric->sites[self->rank].placement.numa == node);
    for (int owner = 1 - self->rank, turn = 0; turn < RANKS; turn++, owner = 1 - owner) {
        for (size_t offset = 0; offset < area_bytes; offset += page_bytes) {
            volatile char *page = shm->segment + (size_t)owner * area_bytes + offset;
            int found = -1;
            (void)*page;
            EXPECT(syscall(SYS_move_pages, 0, 1, &page, NULL, &found, 0) == 0 && found == owner);
        }
        job_largest(self, 0);
    }
    broadcast(self);
}

static void single_copy_survives(const struct job_rank *self, size_t unused)
{
    (void)unused;
    EXPECT(shm_at(self)->can_pull);
    broadcast(self);
    EXPECT(single_copy_losses() == 0);
    int pid = getpid(), error = 0;
    if (self->rank == 0) {
        EXPECT(write(to_bystander[1], &pid, sizeof pid) == sizeof pid);
        EXPECT(read(from_bystander[0], &error, sizeof error) == sizeof error && error == EPERM);
    }
    job_largest(self, 0);
}

/* A process of this test that does not descend from the ranks' launcher. */
static void be_bystander(void)
{
    int pid, word;
    EXPECT(read(to_bystander[0], &pid, sizeof pid) == sizeof pid);
    struct iovec here = {&word, sizeof word}, there = {to_bystander, sizeof word};
    int error = process_vm_readv(pid, &here, 1, &there, 1, 0) < 0 ? errno : 0;
    EXPECT(write(from_bystander[1], &error, sizeof error) == sizeof error);
}

static void loss_is_counted(const struct job_rank *self, size_t is_late)
{
    EXPECT(shm_at(self)->can_pull == is_late);
    EXPECT(prctl(PR_SET_DUMPABLE, 0) == 0);
    job_largest(self, 0);
    broadcast(self);
    /* The sender knows of a refusal from the start, and the reader meets a later one. */
    EXPECT(single_copy_losses() == (self->rank == (int)is_late));
}

static int run_yama(void)
{
    EXPECT(yama_restricts() && pipe(to_bystander) == 0 && pipe(from_bystander) == 0);
    pid_t launcher = fork();
    if (launcher == 0)
        exit(job_fork(RANKS, single_copy_survives, 0));
    pid_t bystander = fork();
    if (bystander == 0) {
        close(to_bystander[1]);
        be_bystander();
        exit(0);
    }
    int status;
    return waitpid(launcher, &status, 0) != launcher || status != 0;
}

static bool system_has_single_copy(void)
{
    int word = 0, copy;
    return process_vm_readv(getpid(), &(struct iovec){&copy, sizeof copy}, 1, &(struct iovec){&word, sizeof word}, 1,
                            0) > 0;
}

int main(int argc, char **argv)
{
    /* With CAP_SYS_PTRACE nothing would be refused. */
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    EXPECT(argc == 2 &&
           syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, none) == 0);
    EXPECT(setenv("UCC_TL_SHM_SINGLE_COPY", "always", 1) == 0);
    if (!strcmp(argv[1], "numa"))
        return job_fork(RANKS, area_is_on_own_node, (size_t)sysconf(_SC_PAGESIZE));
    if (!strcmp(argv[1], "yama"))
        return run_yama();
    bool is_late = !strcmp(argv[1], "refused_later");
    EXPECT(is_late || !strcmp(argv[1], "refused"));
    if (is_late && !system_has_single_copy())
        return 77;
    EXPECT(prctl(PR_SET_DUMPABLE, is_late) == 0);
    return job_fork(RANKS, loss_is_counted, is_late);
}
