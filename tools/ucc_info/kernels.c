/* What the caches, the calibration and the settings choose for a rank that is alone on this host. */
#include "exec/exec.h"
#include "exec/exec_settings.h"
#include "tl/shm/sizes.h"
#include "view.h"

static const char *const reach_names[COPY_REACHES] = {"near", "far", "memory"};

static json_t *collect(const struct config *config)
{
    struct topo topo;
    topo_query(&topo, "", 0);
    exec_configure(config_values(config, &exec_setting_table), &topo, 1);
    const size_t from[COPY_REACHES] = {COPY_KERNEL_FROM, copy_policy.far_bytes, copy_policy.memory_bytes};
    json_t *copies = json_object();
    for (int reach = 0; reach < COPY_REACHES; reach++)
        json_object_set_new(copies, reach_names[reach],
                            json_pack("{ss sI}", "kernel", exec_copy_name(reach), "from_bytes",
                                      (json_int_t)min_size(from[reach], INT64_MAX)));
    const struct shm_settings *shm = config_values(config, &shm_setting_table);
    bool is_quick = shm->single_copy == SINGLE_COPY_ALWAYS || (shm->single_copy == SINGLE_COPY_AUTO && pull_is_quick());
    return json_pack("{ss so sI sb}", "variant", exec_variant_name(), "copies", copies, "chunk_bytes",
                     (json_int_t)choose_chunk_bytes(&topo, shm), "prefers_single_copy", is_quick);
}

static void print(const json_t *facts)
{
    printf("Vectors: %s\n", text_at(facts, "variant"));
    for (int reach = 0; reach < COPY_REACHES; reach++) {
        const json_t *copy = json_object_get(json_object_get(facts, "copies"), reach_names[reach]);
        printf("Copies, %s: %s, from %lld bytes\n", reach_names[reach], text_at(copy, "kernel"),
               number_at(copy, "from_bytes"));
    }
    printf("Shared memory: chunks of %lld bytes; an alltoall of two ranks prefers %s\n",
           number_at(facts, "chunk_bytes"),
           json_is_true(json_object_get(facts, "prefers_single_copy")) ? "the single copy" : "them");
}

const struct view kernels_view = {
    {0, "kernels", NULL, "the kernels and sizes that are chosen for this processor"}, NULL, collect, print};
