/* Ranks that wait hand a core back at once, and faster than a wake-up could. A process that computes keeps it for a
 * whole time slice, whereas a sleeper that is woken takes it from that one. So a thread that has lost a slice by
 * yielding does without for a while. */
#ifndef TUTTI_REQUEST_YIELD_H
#define TUTTI_REQUEST_YIELD_H

#include <stdbool.h>

/* Linux lets a process that computes keep a core for longer than this, in seconds. */
#define SHORTEST_TIME_SLICE 0.5e-3

bool yielding_is_costly(double now);

/* Returns whether it has yielded. */
bool yield_unless_costly(void);

/* Whether another thread has run in place of this one, by a yield or by force, since the last call. */
bool has_lost_core(void);

#endif
