/* Registered memory, and reads from a peer's. UCX caches registrations, and learns by itself when their memory goes. */
#include "tl/ucp/module/worker.h"
#include "util/clock.h"

#include <stdlib.h>
#include <string.h>

/* Longer than an adapter retries by UCX's defaults. */
static const double LONGEST_CANCEL_SECONDS = 10;

struct wire_region {
    ucp_mem_h memory;

    /* Of a read. */
    ucp_rkey_h key;
    struct wire_endpoint *endpoint;
    struct list in_hastened;
    double deadline;
};

/* UCX prints an error for each failure, so each doubles the number of attempts that are left out. */
static ucp_mem_h map(struct wire_worker *worker, void *address, size_t bytes)
{
    enum { MOST_SKIPPED = 1 << 16 };
    if (worker->maps_to_skip) {
        worker->maps_to_skip--;
        return NULL;
    }
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                 UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
                                   .address = address,
                                   .length = bytes,
                                   .memory_type = UCS_MEMORY_TYPE_HOST};
    ucp_mem_h memory = NULL;
    if (ucp_mem_map(worker->context, &params, &memory) == UCS_OK) {
        worker->map_pause /= 2;
        return memory;
    }
    worker->maps_to_skip = worker->map_pause;
    worker->map_pause = min_size(2 * worker->map_pause + 1, MOST_SKIPPED);
    return NULL;
}

void region_preregister(struct wire_worker *worker, void *address, size_t bytes)
{
    ucp_mem_h memory = worker_has_rdma(worker) ? map(worker, address, bytes) : NULL;
    if (memory)
        ucp_mem_unmap(worker->context, memory);
}

static struct wire_region *region_new(struct wire_worker *worker, void *address, size_t bytes)
{
    struct wire_region *region = calloc(1, sizeof *region);
    if (!region || !(region->memory = map(worker, address, bytes))) {
        free(region);
        return NULL;
    }
    list_init(&region->in_hastened);
    return region;
}

void region_free(struct wire_worker *worker, struct wire_region *region)
{
    list_remove(&region->in_hastened);
    if (region->key)
        ucp_rkey_destroy(region->key);
    ucp_mem_unmap(worker->context, region->memory);
    free(region);
}

/* A key is the address, and then UCX's own. */
struct wire_region *region_lend(struct wire_worker *worker, void *address, size_t bytes, void *key, size_t *key_bytes)
{
    struct wire_region *region = region_new(worker, address, bytes);
    if (!region)
        return NULL;
    uint64_t start = (uintptr_t)address;
    void *packed = NULL;
    size_t length = 0;
    bool is_packed = ucp_rkey_pack(worker->context, region->memory, &packed, &length) == UCS_OK;
    bool fits = is_packed && sizeof start + length <= LONGEST_KEY;
    if (fits)
        memcpy(mempcpy(key, &start, sizeof start), packed, length);
    else
        region_free(worker, region);
    if (is_packed)
        ucp_rkey_buffer_release(packed);
    *key_bytes = sizeof start + length;
    return fits ? region : NULL;
}

static void on_read(void *request, ucs_status_t status, void *argument)
{
    (void)request;
    struct wire_op *op = argument;
    op->failed = status != UCS_OK;
    region_free(op->worker, op->region);
    op->region = NULL;
    list_append(&op->worker->unseen.ended, &op->node);
}

bool region_read(struct connection *connection, const void *key, struct wire_op *op)
{
    struct wire_worker *worker = connection->endpoint->worker;
    uint64_t start;
    memcpy(&start, key, sizeof start);
    struct wire_region *region = region_new(worker, op->data, op->bytes);
    if (!region)
        return false;
    op->worker = worker;
    op->region = region;
    region->endpoint = connection->endpoint;
    list_init(&op->node);
    if (connection->is_broken) {
        on_read(NULL, UCS_ERR_UNREACHABLE, op);
        return true;
    }
    ucp_rkey_h unpacked = NULL;
    if (ucp_ep_rkey_unpack(connection->ep, (const char *)key + sizeof start, &unpacked) != UCS_OK) {
        region_free(worker, region);
        return false;
    }
    region->key = unpacked;
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_REQUEST | UCP_OP_ATTR_FIELD_CALLBACK |
                                                 UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_MEMH,
                                 .request = request_of(op),
                                 .cb.send = on_read,
                                 .user_data = op,
                                 .memh = region->memory};
    ucs_status_ptr_t result = ucp_get_nbx(connection->ep, op->data, op->bytes, start, region->key, &param);
    if (!UCS_PTR_IS_PTR(result) && op->region)
        on_read(NULL, UCS_PTR_STATUS(result), op);
    return true;
}

void region_hasten(struct wire_op *op)
{
    if (!op->region)
        return;
    op->region->deadline = clock_now() + LONGEST_CANCEL_SECONDS;
    list_append(&op->worker->hastened, &op->region->in_hastened);
}

/* A read may be queued behind sends that a stopped peer does not take. Only closing the endpoint ends it then. */
void worker_check_hastened(struct wire_worker *worker)
{
    struct wire_region *region = container_of(worker->hastened.next, struct wire_region, in_hastened);
    if (clock_now() < region->deadline)
        return;
    list_remove(&region->in_hastened);
    if (region->endpoint->handle && list_empty(&region->endpoint->node))
        list_append(&worker->unseen.broken, &region->endpoint->node);
}
