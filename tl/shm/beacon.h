/* A beacon is a datagram socket with a random abstract name. It carries the segment's descriptor to its rank, across
 * PID namespaces and with no path to clean up. After that it wakes the rank, and shows that it is there: the name goes
 * the moment that the process ends, stays while it is stopped, and is not kept alive by a forked child. */
#ifndef TUTTI_TL_SHM_BEACON_H
#define TUTTI_TL_SHM_BEACON_H

#include "util/list.h"

struct beacon {
    uint64_t name;
    int socket, prober;
    struct list in_process;
};

/* These return 0 or an errno value. A beacon must be closed even if it failed to open. */
int beacon_open(struct beacon *beacon);
int beacon_send_file(uint64_t name, uint64_t password, int file);

/* Takes only a file that comes with the password. EAGAIN if none has come in that time. */
int beacon_receive_file(const struct beacon *beacon, uint64_t password, int wait_ms, int *file);

/* Makes the socket of that name readable, until its owner forgets it. */
void beacon_wake(const struct beacon *own, uint64_t name);
void beacon_forget_wake(const struct beacon *beacon);

bool beacon_is_out(const struct beacon *beacon, uint64_t name);
void beacon_close(struct beacon *beacon);

#endif
