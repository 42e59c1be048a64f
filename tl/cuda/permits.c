#include "tl/cuda/direct.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list standing = {&standing, &standing};
static uint64_t granted;

void permit_grant(struct cuda_run *self)
{
    pthread_mutex_lock(&lock);
    self->permit = ++granted;
    list_append(&standing, &self->permitted);
    pthread_mutex_unlock(&lock);
}

void permit_revoke(struct cuda_run *self)
{
    if (!self->permit)
        return;
    pthread_mutex_lock(&lock);
    self->permit = 0;
    list_remove(&self->permitted);
    pthread_mutex_unlock(&lock);
}

static bool stands(uint64_t permit)
{
    list_for_each (node, &standing) {
        if (container_of(node, struct cuda_run, permitted)->permit == permit)
            return true;
    }
    return false;
}

bool permits_lock(const struct cuda_run *self)
{
    pthread_mutex_lock(&lock);
    for (rank_t rank = 0; rank < self->task->group->size; rank++) {
        if (self->seen[rank].home.process == self->shown[rank].home.process && !stands(self->seen[rank].permit)) {
            permits_unlock();
            return false;
        }
    }
    return true;
}

void permits_unlock(void)
{
    pthread_mutex_unlock(&lock);
}
