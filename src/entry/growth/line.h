/* The TCP connection between a newcomer and rank 0. It lasts until the grown team has its own transports. */
#ifndef TUTTI_ENTRY_GROWTH_LINE_H
#define TUTTI_ENTRY_GROWTH_LINE_H

#include "util/base.h"

#include <ucc/api/tutti/growth.h>

enum { PORT_KEY_DIGITS = 32 };

/* A newcomer's first words. */
struct knock_at_port {
    char key[PORT_KEY_DIGITS];
    uint64_t order;
};

struct deadline {
    ucc_context_h context; /* is advanced meanwhile */
    tutti_patience_t patience;
    double at;
    bool has_passed;
};

struct deadline deadline_after(ucc_context_h context, tutti_patience_t patience);
bool deadline_passed(struct deadline *deadline);

/* Returns when the descriptor is ready, and else soon. */
void line_await(int descriptor, short events, const struct deadline *deadline);

/* UCC_ERR_IO_ERROR if the other side has gone. None of these two logs. */
ucc_status_t line_send(int line, const void *data, size_t bytes, struct deadline *deadline);
ucc_status_t line_receive(int line, void *data, size_t bytes, struct deadline *deadline);

/* Connects and knocks. */
ucc_status_t line_open(const char *address, uint64_t order, struct deadline *deadline, int *line);

/* In port.c. Waits for that many newcomers, and hands their lines over in the order of their ranks. */
ucc_status_t port_take(tutti_port_h port, rank_t count, struct deadline *deadline, int *lines);

#endif
