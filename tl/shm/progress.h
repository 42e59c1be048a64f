/* The parts of struct tl that move messages. */
#ifndef TUTTI_TL_SHM_PROGRESS_H
#define TUTTI_TL_SHM_PROGRESS_H

#include "team/tl.h"

bool shm_progress(struct fabric *fabric);
enum sleep_kind shm_arm(struct fabric *fabric, int *descriptor);
void shm_notify(struct fabric *fabric, rank_t peer, const struct notice *notice);
void shm_inquire(struct fabric *fabric, rank_t peer, const struct notice *question);
void shm_watch(struct fabric *fabric, rank_t peer);
void shm_purge(struct fabric *fabric);
void shm_close(struct fabric *fabric);

#endif
