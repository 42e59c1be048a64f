/* What the two files of the simulated GPU share. */
#ifndef TUTTI_TEST_SIMULATED_H
#define TUTTI_TEST_SIMULATED_H

#include "memory/device.h"
#include "util/list.h"

struct step {
    struct list link;
    bool (*run)(const struct step *step); /* false while it must wait */
    union {
        struct device_copy copy;
        struct device_fold fold;
        struct device_semaphore semaphore;
        const bool *flag;
        struct {
            struct device_mailboxes *boxes;
            struct device_exchange exchange;
        };
    };
};

struct device {
    struct list steps;
    uint64_t queued, done;
    struct list in_streams;
    struct device *graph; /* that a stream is capturing */
};

uint64_t simulated_enqueue(struct device *queue, struct step step);
char *on_device(const void *address);

/* As `fold` says, but from these inputs, which the host can read. */
void simulated_fold(const struct device_fold *fold, void *out, const void *const *inputs, size_t bytes);

/* Adds the functions for graphs and mailboxes. */
void simulate_enqueuing(struct device_module *module);

#endif
