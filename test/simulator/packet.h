/* Between the simulated links, which are C like the library, and the network that carries their packets. */
#ifndef TUTTI_TEST_SIMULATOR_PACKET_H
#define TUTTI_TEST_SIMULATOR_PACKET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucc/api/ucc.h>

#ifdef __cplusplus
extern "C" {
#endif

struct packet {
    uint32_t from, to;
    size_t bytes;      /* that occupy the ports */
    bool may_overtake; /* the earlier packets between its two ranks */
    struct packet *next;
};

struct link_limits {
    size_t eager_bytes, held_bytes;
    double latency, overhead, bandwidth; /* of the network */
};

/* The network's. It calls link_land when a packet has reached its host, whatever its rank is doing. */
void network_send(struct packet *packet);
void network_deliver(struct packet *packet); /* to the rank's next progress */
struct packet *network_receive(uint32_t rank);
void network_connect(uint32_t rank, uint32_t peer);
bool network_is_connected(uint32_t rank, uint32_t peer);

/* What the running rank does. */
void count_message(uint32_t peer, size_t bytes);
void count_notice(void);
void count_memory(int64_t bytes);
void spend_local_bytes(size_t bytes);

/* The links'. */
void links_open(ucc_lib_h lib, uint32_t ranks, struct link_limits limits);
void link_land(struct packet *packet);
void link_say_goodbye(uint32_t ended, uint32_t peer);
void link_discard(struct packet *packet);
bool link_holds(size_t bytes);

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names; these are not counted. */
void *__real_malloc(size_t bytes);
void __real_free(void *block);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#ifdef __cplusplus
}
#endif

#endif
