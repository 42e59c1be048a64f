/* Times the kernels on this processor, once for a process. No result depends on the outcome, only speed. */
#ifndef TUTTI_EXEC_CALIBRATION_H
#define TUTTI_EXEC_CALIBRATION_H

#include "exec/copy.h"

/* Ranks exchange this as it is. */
struct calibration {
    uint16_t vector_bits;          /* the widest that do not slow the core down; 0 if nothing was measured */
    uint8_t kernels[COPY_REACHES]; /* enum copy_kernel */
    uint8_t unused;
};

/* Measures, unless this process has an outcome already. Thread-safe, like the next. */
struct calibration calibration_get(void);

/* Takes another rank's outcome in place of measuring. */
void calibration_adopt(struct calibration theirs);

/* Chooses one of these COPY_KERNELS for each reach, by its time at the worst page offset. */
void calibration_choose(copy_function *const *kernels, uint8_t chosen[COPY_REACHES]);

/* The time of `other` over that of `usual`, for ends that are in no cache. 0 when memory is short. */
double calibration_ratio(copy_function *other, copy_function *usual);

#endif
