/* Tools: code that observes, changes or replaces the application's calls. They form one chain in each process, which
 * every ucc_ call runs through on its way to the pucc_ function. docs/tools.md has examples. */
#ifndef TUTTI_API_TOOL_H
#define TUTTI_API_TOOL_H

#include <string.h>
#include <ucc/api/tutti/calls.h>
#include <ucc/api/ucc.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define TUTTI_TOOL_VERSION 1

typedef struct tutti_link tutti_link_t;

/* A member for each ucc_NAME in calls.h: NAME(self, the same parameters). */
typedef struct tutti_calls {
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TUTTI_STATUS_MEMBER(name, parameters, names)                                                                   \
    ucc_status_t (*name)(const tutti_link_t *, TUTTI_UNWRAP parameters);
#define TUTTI_VOID_MEMBER(name, parameters, names) void (*name)(const tutti_link_t *, TUTTI_UNWRAP parameters);
    /* NOLINTEND(bugprone-macro-parentheses) */
    TUTTI_CALLS(TUTTI_STATUS_MEMBER, TUTTI_VOID_MEMBER)
#undef TUTTI_STATUS_MEMBER
#undef TUTTI_VOID_MEMBER
} tutti_calls_t;

/* What a request is, whichever fields of its arguments said so. The strings last as long as the process. */
typedef struct tutti_request_info {
    const char *collective;            /* "allreduce" */
    const char *component, *algorithm; /* "tl/shm" and its algorithm; "core" and "empty" if nothing moves */
    ucc_coll_type_t coll_type;
    uint64_t bytes;        /* the larger of what this rank puts in and what it gets out */
    uint32_t rank, size;   /* among the ranks that take part: the team, or the active set */
    uint32_t context_rank; /* in the OOB through which the ranks found each other */
    uint64_t members;      /* a hash of the context ranks that take part, so it is the same on all of them */
} tutti_request_info_t;

/* Reached through a pointer, so that a tool need not link the library. */
typedef struct tutti_services {
    /* For any request that the library made, until its finalize. */
    void (*describe_request)(ucc_coll_req_h request, tutti_request_info_t *info);
    /* Writes one line to the library's log, as an error. */
    void (*log_error)(const char *format, ...) __attribute__((format(printf, 1, 2)));
} tutti_services_t;

/* A tool's place in the chain. It lasts, unchanged, as long as the process. */
struct tutti_link {
    void *state; /* the tool's own */
    const tutti_link_t *next;
    const tutti_services_t *services;
    tutti_calls_t calls; /* none is NULL */
};

/* Passes a call on: return TUTTI_NEXT(self, collective_post, request); */
#define TUTTI_NEXT(self, name, ...) ((self)->next->calls.name((self)->next, __VA_ARGS__))

typedef struct tutti_tool {
    unsigned version; /* TUTTI_TOOL_VERSION */
    const char *name;

    /* Runs once, before the tool sees any call, and may set self->state and self->calls. `argument` is never NULL, and
     * is valid until this returns. An error keeps the tool out of the chain. May be NULL. */
    ucc_status_t (*start)(tutti_link_t *self, const char *argument);

    /* Runs when the process exits, whatever the application has destroyed, in the order of the chain. Other threads
     * may still be making calls. A forked child does not run it. May be NULL. */
    void (*stop)(const tutti_link_t *self);

    /* Calls that are NULL pass the tool by. The others run in the caller's thread, with no lock held. */
    tutti_calls_t calls;
} tutti_tool_t;

/* A shared library that UCC_TOOLS names defines this. */
extern const tutti_tool_t tutti_tool;

/* Puts a tool at the front of the chain for the rest of the process, with `state` as its first self->state.
 * `tool` is copied, and may be registered several times. It sees calls on objects that were made before it came. */
ucc_status_t tutti_tool_register(const tutti_tool_t *tool, void *state, const char *argument);

/* A copy for a tool to change. Plain assignment would read past the shorter structure of an older program. */
static inline void tutti_copy_coll_args(ucc_coll_args_t *copy, const ucc_coll_args_t *args)
{
    memset(copy, 0, sizeof *copy);
    memcpy(copy, args, offsetof(ucc_coll_args_t, active_set));
    if (args->mask & UCC_COLL_ARGS_FIELD_ACTIVE_SET)
        copy->active_set = args->active_set;
    if (args->mask & UCC_COLL_ARGS_FIELD_MEM_MAP_SRC_MEMH)
        copy->src_memh = args->src_memh;
    if (args->mask & UCC_COLL_ARGS_FIELD_MEM_MAP_DST_MEMH)
        copy->dst_memh = args->dst_memh;
    if (args->mask & UCC_COLL_ARGS_FIELD_TAG)
        copy->tag = args->tag;
}

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
