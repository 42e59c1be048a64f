/* Threads average gradients in whatever order they become ready, which differs on every rank. The tag says which
 * layer of which step a gradient is, and nothing else is agreed. Run it with: tutti_run -n 4 ./gradients */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <ucc/api/tutti.h>

enum { THREADS = 3, LAYERS = 12, WEIGHTS = 5000, STEPS = 5 };

static tutti_world_t *world;
static float gradients[LAYERS][WEIGHTS];
static ucc_coll_req_h requests[LAYERS];
static atomic_uint layers_taken;
static uint64_t step;

static void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "gradients: %s failed\n", what);
        exit(1);
    }
}

static void *backward_pass(void *unused)
{
    for (unsigned taken; (taken = layers_taken++) < LAYERS;) {
        unsigned layer = (taken + 5 * world->rank) % LAYERS;
        for (int i = 0; i < WEIGHTS; i++)
            gradients[layer][i] = (float)(step + layer + 2 * world->rank);

        ucc_coll_args_t args = {
            .mask = UCC_COLL_ARGS_FIELD_FLAGS | UCC_COLL_ARGS_FIELD_TAG,
            .coll_type = UCC_COLL_TYPE_ALLREDUCE,
            .dst.info = {gradients[layer], WEIGHTS, UCC_DT_FLOAT32, UCC_MEMORY_TYPE_HOST},
            .op = UCC_OP_AVG,
            .flags = UCC_COLL_ARGS_FLAG_IN_PLACE,
            .tag = step << 32 | layer,
        };
        require(ucc_collective_init_and_post(&args, &requests[layer], world->team) == UCC_OK, "posting");
        /* Waiting here could deadlock: a peer may reach this layer only after one that we have yet to post. */
        ucc_context_progress(world->context);
    }
    return unused;
}

int main(void)
{
    require(tutti_world_create(UCC_THREAD_MULTIPLE, NULL, &world) == UCC_OK, "starting");
    for (step = 0; step < STEPS; step++) {
        pthread_t threads[THREADS];
        layers_taken = 0;
        for (int i = 0; i < THREADS; i++)
            require(pthread_create(&threads[i], NULL, backward_pass, NULL) == 0, "starting a thread");
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);

        for (unsigned layer = 0; layer < LAYERS; layer++) {
            require(tutti_collective_wait(world->context, requests[layer]) == UCC_OK, "an allreduce");
            ucc_collective_finalize(requests[layer]);
            for (int i = 0; i < WEIGHTS; i++)
                require(gradients[layer][i] == (float)(step + layer + world->size - 1), "checking an average");
        }
    }
    if (world->rank == 0)
        printf("%u ranks averaged %d gradients\n", world->size, STEPS * LAYERS);
    return tutti_world_destroy(world) != UCC_OK;
}
