#include "tl/cuda/direct.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list standing = {&standing, &standing};
static uint64_t granted;

void access_key_issue(struct cuda_task *self)
{
    pthread_mutex_lock(&lock);
    self->access_key = ++granted;
    list_append(&standing, &self->in_keys);
    pthread_mutex_unlock(&lock);
}

void access_key_revoke(struct cuda_task *self)
{
    if (!self->access_key)
        return;
    pthread_mutex_lock(&lock);
    self->access_key = 0;
    list_remove(&self->in_keys);
    pthread_mutex_unlock(&lock);
}

static bool stands(uint64_t access_key)
{
    list_for_each (node, &standing) {
        if (container_of(node, struct cuda_task, in_keys)->access_key == access_key)
            return true;
    }
    return false;
}

bool access_keys_lock(const struct cuda_task *self)
{
    pthread_mutex_lock(&lock);
    for (rank_t rank = 0; rank < self->task->group->size; rank++) {
        if (self->imported[rank].home.process == self->exported[rank].home.process &&
            !stands(self->imported[rank].access_key)) {
            access_keys_unlock();
            return false;
        }
    }
    return true;
}

void access_keys_unlock(void)
{
    pthread_mutex_unlock(&lock);
}
