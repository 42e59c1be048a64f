/* How a rank talks to tutti_run: over a socket pair that it inherits.
 * The rank sends a uint64_t length and that many bytes. When all have, each gets a reply and all parts. */
#ifndef TUTTI_ENTRY_WORLD_RELAY_H
#define TUTTI_ENTRY_WORLD_RELAY_H

#include <stdint.h>

#define RELAY_RANK_VARIABLE "TUTTI_RANK"
#define RELAY_SIZE_VARIABLE "TUTTI_SIZE"
/* "DESCRIPTOR:INODE". The inode shows when a program in between has closed the descriptor or reused it. */
#define RELAY_SOCKET_VARIABLE "TUTTI_RUN_SOCKET"

enum relay_outcome { RELAY_DONE, RELAY_RANK_GONE, RELAY_LENGTHS_DIFFER, RELAY_NO_MEMORY };

struct relay_reply {
    uint32_t outcome; /* enum relay_outcome; after a failure the socket closes */
    uint32_t rank;    /* the one at fault */
};

#endif
