/* Tools that are registered by a call: their order and state, and how they observe, change and replace calls. */
#include "check.h"

#include <sys/mman.h>
#include <unistd.h>

static char trail[32];
static tutti_world_t *world;

static void leave_mark(char mark)
{
    trail[strlen(trail)] = mark;
}

static int trail_is(const char *expected)
{
    int same = strcmp(trail, expected) == 0;
    memset(trail, 0, sizeof trail);
    return same;
}

struct marker {
    char mark;
    ucc_coll_callback_t inner;
    tutti_request_info_t info;
};

static void marker_completed(void *data, ucc_status_t status)
{
    const struct marker *marker = data;
    leave_mark((char)(marker->mark - 'a' + 'A'));
    if (marker->inner.cb)
        marker->inner.cb(marker->inner.data, status);
}

static ucc_status_t marker_init(const tutti_link_t *self, ucc_coll_args_t *args, ucc_coll_req_h *request,
                                ucc_team_h team)
{
    struct marker *marker = self->state;
    ucc_coll_args_t changed;
    leave_mark(marker->mark);
    tutti_copy_coll_args(&changed, args);
    marker->inner = args->mask & UCC_COLL_ARGS_FIELD_CB ? args->cb : (ucc_coll_callback_t){0};
    changed.mask |= UCC_COLL_ARGS_FIELD_CB;
    changed.cb = (ucc_coll_callback_t){marker_completed, marker};
    ucc_status_t status = TUTTI_NEXT(self, collective_init, &changed, request, team);
    if (status == UCC_OK)
        self->services->describe_request(*request, &marker->info);
    return status;
}

/* Refuses barriers, and halves every other call. */
static ucc_status_t meddler_init(const tutti_link_t *self, ucc_coll_args_t *args, ucc_coll_req_h *request,
                                 ucc_team_h team)
{
    ucc_coll_args_t changed;
    tutti_copy_coll_args(&changed, args);
    changed.src.info.count /= 2;
    changed.dst.info.count /= 2;
    return args->coll_type == UCC_COLL_TYPE_BARRIER ? UCC_ERR_NO_RESOURCE
                                                    : TUTTI_NEXT(self, collective_init, &changed, request, team);
}

static const tutti_tool_t marker_tool = {TUTTI_TOOL_VERSION, "marker", .calls.collective_init = marker_init};

static ucc_status_t start_another(tutti_link_t *self, const char *argument)
{
    CHECK(self->state == trail && strcmp(argument, "given") == 0);
    return tutti_tool_register(&marker_tool, NULL, NULL);
}

static void check_refusals(void)
{
    tutti_tool_t tool = marker_tool;
    CHECK(tutti_tool_register(NULL, NULL, NULL) == UCC_ERR_INVALID_PARAM);
    tool.start = start_another;
    CHECK(tutti_tool_register(&tool, trail, "given") == UCC_ERR_INVALID_PARAM);
    tool.version++;
    CHECK(tutti_tool_register(&tool, NULL, NULL) == UCC_ERR_NOT_SUPPORTED);
}

/* As a program built for API 1.0 passes them, with nothing readable behind. */
static ucc_coll_args_t *short_copy(const ucc_coll_args_t *args)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), bytes = offsetof(ucc_coll_args_t, active_set);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
    return memcpy(pages + page - bytes, args, bytes);
}

int main(void)
{
    static struct marker first = {'a'}, second = {'b'};
    CHECK(tutti_tool_register(&marker_tool, &first, NULL) == UCC_OK);
    CHECK(tutti_world_create(UCC_THREAD_SINGLE, NULL, &world) == UCC_OK);
    CHECK(tutti_tool_register(&marker_tool, &second, NULL) == UCC_OK);
    check_refusals();

    int32_t in[4] = {1, 2, 3, 4}, out[4] = {0};
    ucc_coll_args_t args = {
        .coll_type = UCC_COLL_TYPE_ALLREDUCE, .src.info = {in, 4, UCC_DT_INT32}, .dst.info = {out, 4, UCC_DT_INT32}};
    CHECK(tutti_collective_run(world->context, world->team, short_copy(&args)) == UCC_OK);
    CHECK(trail_is("baAB") && out[3] == 4);
    CHECK(strcmp(first.info.collective, "allreduce") == 0 && strcmp(first.info.component, "tl/self") == 0);
    CHECK(first.info.coll_type == UCC_COLL_TYPE_ALLREDUCE && first.info.bytes == 16 && first.info.size == 1);

    const tutti_tool_t meddler = {TUTTI_TOOL_VERSION, "meddler", .calls.collective_init = meddler_init};
    CHECK(tutti_tool_register(&meddler, NULL, NULL) == UCC_OK);
    memset(out, 0, sizeof out);
    CHECK(tutti_collective_run(world->context, world->team, &args) == UCC_OK);
    CHECK(trail_is("baAB") && out[1] == 2 && out[2] == 0 && second.info.bytes == 8 && args.dst.info.count == 4);

    ucc_coll_req_h request;
    args.coll_type = UCC_COLL_TYPE_BARRIER;
    CHECK(ucc_collective_init(&args, &request, world->team) == UCC_ERR_NO_RESOURCE && trail_is(""));
    CHECK(pucc_collective_init(&args, &request, world->team) == UCC_OK && trail_is(""));
    CHECK(ucc_collective_finalize(request) == UCC_OK);
    return tutti_world_destroy(world) != UCC_OK;
}
