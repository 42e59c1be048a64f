/* The UCC interface, version 1.8, as Tutti implements it. Tutti is an independent implementation, binary
 * compatible with libucc.so.1. Its additions are in <ucc/api/tutti.h>.
 *
 * A library holds contexts, a context holds teams, and a team runs collectives. Release them in reverse order.
 * A structure that starts with `mask` has a bit there for each optional field. A field whose bit is clear is
 * never read or written. Structures that are passed in are copied, unless a comment says otherwise. */
#ifndef TUTTI_API_UCC_H
#define TUTTI_API_UCC_H

#include <stdio.h>
#include <ucc/api/ucc_def.h>
#include <ucc/api/ucc_status.h>
#include <ucc/api/ucc_version.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Datatypes and operations ---- */

typedef uint64_t ucc_datatype_t;

#define UCC_PREDEFINED_DT(id) ((ucc_datatype_t)(((uint64_t)(id) << UCC_DATATYPE_SHIFT) | UCC_DATATYPE_PREDEFINED))
#define UCC_DT_INT8 UCC_PREDEFINED_DT(0)
#define UCC_DT_INT16 UCC_PREDEFINED_DT(1)
#define UCC_DT_INT32 UCC_PREDEFINED_DT(2)
#define UCC_DT_INT64 UCC_PREDEFINED_DT(3)
#define UCC_DT_INT128 UCC_PREDEFINED_DT(4)
#define UCC_DT_UINT8 UCC_PREDEFINED_DT(5)
#define UCC_DT_UINT16 UCC_PREDEFINED_DT(6)
#define UCC_DT_UINT32 UCC_PREDEFINED_DT(7)
#define UCC_DT_UINT64 UCC_PREDEFINED_DT(8)
#define UCC_DT_UINT128 UCC_PREDEFINED_DT(9)
#define UCC_DT_FLOAT16 UCC_PREDEFINED_DT(10)
#define UCC_DT_FLOAT32 UCC_PREDEFINED_DT(11)
#define UCC_DT_FLOAT64 UCC_PREDEFINED_DT(12)
#define UCC_DT_BFLOAT16 UCC_PREDEFINED_DT(13)
#define UCC_DT_FLOAT128 UCC_PREDEFINED_DT(14) /* C's long double */
#define UCC_DT_FLOAT32_COMPLEX UCC_PREDEFINED_DT(15)
#define UCC_DT_FLOAT64_COMPLEX UCC_PREDEFINED_DT(16)
#define UCC_DT_FLOAT128_COMPLEX UCC_PREDEFINED_DT(17)
#define UCC_DT_PREDEFINED_LAST 18 /* how many there are */

/* An operation that means nothing for a datatype is refused at init. */
typedef enum {
    UCC_OP_SUM = 0,
    UCC_OP_PROD = 1,
    UCC_OP_MAX = 2,
    UCC_OP_MIN = 3,
    UCC_OP_LAND = 4,
    UCC_OP_LOR = 5,
    UCC_OP_LXOR = 6,
    UCC_OP_BAND = 7,
    UCC_OP_BOR = 8,
    UCC_OP_BXOR = 9,
    UCC_OP_MAXLOC = 10,
    UCC_OP_MINLOC = 11,
    UCC_OP_AVG = 12, /* the sum divided by the team's size; integers truncate */
    UCC_OP_LAST = 13
} ucc_reduction_op_t;

/* Asks for dst = src1 combined with `n_vectors` vectors at src2, which lie `stride` bytes apart. Each vector has
 * `count` elements. */
typedef struct ucc_reduce_cb_params {
    uint64_t mask;
    void *src1;
    void *src2;
    void *dst;
    size_t n_vectors;
    size_t count;
    size_t stride;
    ucc_dt_generic_t *dt;
    void *cb_ctx; /* reduce.cb_ctx of the datatype */
} ucc_reduce_cb_params_t;

enum ucc_generic_dt_ops_field { UCC_GENERIC_DT_OPS_FIELD_FLAGS = UCC_BIT(0) };

typedef enum {
    UCC_GENERIC_DT_OPS_FLAG_CONTIG = UCC_BIT(0), /* an element is `contig_size` plain bytes; nothing is packed */
    UCC_GENERIC_DT_OPS_FLAG_REDUCE = UCC_BIT(1)  /* `reduce.cb` takes the place of a collective's `op` */
} ucc_generic_dt_ops_flags_t;

/* A datatype that the user defines. start_pack and start_unpack make a state for `count` elements at `buffer`,
 * and finish releases it. Offsets and lengths are bytes of the packed form. */
typedef struct ucc_generic_dt_ops {
    uint64_t mask;
    uint64_t flags;
    size_t contig_size;
    void *(*start_pack)(void *context, const void *buffer, size_t count);
    void *(*start_unpack)(void *context, void *buffer, size_t count);
    size_t (*packed_size)(void *state);
    size_t (*pack)(void *state, size_t offset, void *dest, size_t max_length); /* returns the bytes written */
    ucc_status_t (*unpack)(void *state, size_t offset, const void *src, size_t length);
    void (*finish)(void *state);
    struct {
        ucc_status_t (*cb)(const ucc_reduce_cb_params_t *params);
        void *cb_ctx;
    } reduce;
} ucc_generic_dt_ops_t;

/* `context` is handed to start_pack and start_unpack. */
ucc_status_t ucc_dt_create_generic(const ucc_generic_dt_ops_t *ops, void *context, ucc_datatype_t *datatype);

/* Call it once every request that uses the datatype is finalized. */
void ucc_dt_destroy(ucc_datatype_t datatype);

/* ---- Library ---- */

/* Without it, C++ allows an enum no value far above its last, such as the collectives that tutti.h adds. */
#if defined(__cplusplus) && __cplusplus >= 201103L
#define TUTTI_ANY_INT : int
#else
#define TUTTI_ANY_INT
#endif

/* N is the team's size, s is src.info and d is dst.info; sv and dv are the info_v forms. */
typedef enum TUTTI_ANY_INT {
    UCC_COLL_TYPE_ALLGATHER = UCC_BIT(0),        /* s: one block; d: all N. In place: my block is in d */
    UCC_COLL_TYPE_ALLGATHERV = UCC_BIT(1),       /* s, dv. In place: my block is at my displacement */
    UCC_COLL_TYPE_ALLREDUCE = UCC_BIT(2),        /* s, d; the count is d's. In place: d is also the input */
    UCC_COLL_TYPE_ALLTOALL = UCC_BIT(3),         /* s, d: N blocks each. In place: d is also the input */
    UCC_COLL_TYPE_ALLTOALLV = UCC_BIT(4),        /* sv, dv. In place: dv is also the input */
    UCC_COLL_TYPE_BARRIER = UCC_BIT(5),          /* everyone waits for everyone */
    UCC_COLL_TYPE_BCAST = UCC_BIT(6),            /* s on every rank */
    UCC_COLL_TYPE_FANIN = UCC_BIT(7),            /* the root waits for everyone */
    UCC_COLL_TYPE_FANOUT = UCC_BIT(8),           /* everyone waits for the root */
    UCC_COLL_TYPE_GATHER = UCC_BIT(9),           /* s: one block; the root's d: all N. In place: its block is in d */
    UCC_COLL_TYPE_GATHERV = UCC_BIT(10),         /* s, and the root's dv. In place as for gather */
    UCC_COLL_TYPE_REDUCE = UCC_BIT(11),          /* s, and the root's d. In place: the root's d is also its input */
    UCC_COLL_TYPE_REDUCE_SCATTER = UCC_BIT(12),  /* s: all N blocks; d: mine. In place: see below */
    UCC_COLL_TYPE_REDUCE_SCATTERV = UCC_BIT(13), /* s: all; dv.counts; my block lands at the start of dv */
    UCC_COLL_TYPE_SCATTER = UCC_BIT(14),         /* the root's s: all N; d: one block. In place: its block stays in s */
    UCC_COLL_TYPE_SCATTERV = UCC_BIT(15),        /* the root's sv, and d. In place as for scatter */
    UCC_COLL_TYPE_LAST
} ucc_coll_type_t;
/* In an in-place reduce_scatter(v), dst is the whole input, d.count is the total, and my result replaces my own
 * block of it. The first total % N blocks of a reduce_scatter have one element more than the others. */

typedef enum {
    UCC_THREAD_SINGLE = 0,   /* one thread calls the library */
    UCC_THREAD_FUNNELED = 1, /* the process has several threads, and one of them calls the library */
    UCC_THREAD_MULTIPLE = 2  /* any thread, at any time */
} ucc_thread_mode_t;

/* Either way, nobody touches a rank's buffers before it posts or after its request completes. */
typedef enum { UCC_NO_SYNC_COLLECTIVES = 0, UCC_SYNC_COLLECTIVES = 1 } ucc_coll_sync_type_t;

enum ucc_lib_params_field {
    UCC_LIB_PARAM_FIELD_THREAD_MODE = UCC_BIT(0),
    UCC_LIB_PARAM_FIELD_COLL_TYPES = UCC_BIT(1),
    UCC_LIB_PARAM_FIELD_REDUCTION_TYPES = UCC_BIT(2),
    UCC_LIB_PARAM_FIELD_SYNC_TYPE = UCC_BIT(3)
};

typedef struct ucc_lib_params {
    uint64_t mask;
    ucc_thread_mode_t thread_mode;
    uint64_t coll_types;      /* the ucc_coll_type_t values that the caller needs */
    uint64_t reduction_types; /* UCC_BIT(op) for each operation that it needs */
    ucc_coll_sync_type_t sync_type;
} ucc_lib_params_t;

enum ucc_lib_attr_field {
    UCC_LIB_ATTR_FIELD_THREAD_MODE = UCC_BIT(0),
    UCC_LIB_ATTR_FIELD_COLL_TYPES = UCC_BIT(1),
    UCC_LIB_ATTR_FIELD_REDUCTION_TYPES = UCC_BIT(2),
    UCC_LIB_ATTR_FIELD_SYNC_TYPE = UCC_BIT(3)
};

/* What the library provides, in the terms of ucc_lib_params_t. The caller sets `mask`. */
typedef struct ucc_lib_attr {
    uint64_t mask;
    ucc_thread_mode_t thread_mode;
    uint64_t coll_types;
    uint64_t reduction_types;
    ucc_coll_sync_type_t sync_type;
} ucc_lib_attr_t;

/* Reads the settings. From weakest to strongest: the defaults, the file that UCC_CONFIG_FILE names, `filename`,
 * the variables UCC_NAME, and the variables PREFIX_UCC_NAME. `env_prefix` and `filename` may be NULL.
 * A bad value gives UCC_ERR_INVALID_PARAM; an unknown name is harmless. */
ucc_status_t ucc_lib_config_read(const char *env_prefix, const char *filename, ucc_lib_config_h *config);
void ucc_lib_config_release(ucc_lib_config_h config);

/* Prints in the syntax of the settings file. */
void ucc_lib_config_print(ucc_lib_config_h config, FILE *stream, const char *title, ucc_config_print_flags_t flags);

/* `name` has no UCC_ in front. An unknown name gives UCC_ERR_NO_MESSAGE, and a bad value UCC_ERR_INVALID_PARAM;
 * the config is then unchanged. */
ucc_status_t ucc_lib_config_modify(ucc_lib_config_h config, const char *name, const char *value);

/* The version of the UCC interface that the loaded library implements. */
void ucc_get_version(unsigned *major_version, unsigned *minor_version, unsigned *release_number);
const char *ucc_get_version_string(void);

/* Call ucc_init, which fills in the version. */
ucc_status_t ucc_init_version(unsigned api_major_version, unsigned api_minor_version, const ucc_lib_params_t *params,
                              ucc_lib_config_h config, ucc_lib_h *lib);

/* Does nothing. Only Tutti exports it, so a program that was compiled for 64-bit tags does not load on a library
 * that would ignore them. */
void tutti_require_wide_tags(void);

/* Opens a library; a process may hold several. A NULL `config` stands for one read with no prefix and no file.
 * The config may be released as soon as this returns. */
static inline ucc_status_t ucc_init(const ucc_lib_params_t *params, ucc_lib_config_h config, ucc_lib_h *lib)
{
    /* An address is resolved when the program loads; a plain call only once it is made. */
    void (*volatile require)(void) = tutti_require_wide_tags;
    require();
    return ucc_init_version(UCC_API_MAJOR, UCC_API_MINOR, params, config, lib);
}

ucc_status_t ucc_finalize(ucc_lib_h lib);
ucc_status_t ucc_lib_get_attr(ucc_lib_h lib, ucc_lib_attr_t *attr);

/* ---- Context ---- */

typedef enum { UCC_CONTEXT_EXCLUSIVE = 0, UCC_CONTEXT_SHARED = 1 } ucc_context_type_t;

/* The caller's own, out-of-band allgather, by which ranks first find each other. `allgather` starts to gather
 * `size` bytes from each rank, in rank order. `req_test` is called until it returns something other than
 * UCC_INPROGRESS, and then `req_free` once. The library runs one at a time and holds no lock meanwhile. */
typedef struct ucc_oob_coll {
    ucc_status_t (*allgather)(void *src_buf, void *recv_buf, size_t size, void *coll_info, void **request);
    ucc_status_t (*req_test)(void *request);
    ucc_status_t (*req_free)(void *request);
    void *coll_info;
    uint32_t n_oob_eps; /* how many ranks take part */
    uint32_t oob_ep;    /* my rank among them */
} ucc_oob_coll_t;
typedef ucc_oob_coll_t ucc_context_oob_coll_t;
typedef ucc_oob_coll_t ucc_team_oob_coll_t;

typedef struct ucc_mem_map {
    void *address;
    size_t len;
} ucc_mem_map_t;

typedef struct ucc_mem_map_params {
    ucc_mem_map_t *segments;
    uint64_t n_segments;
} ucc_mem_map_params_t;

enum ucc_context_params_field {
    UCC_CONTEXT_PARAM_FIELD_TYPE = UCC_BIT(0),
    UCC_CONTEXT_PARAM_FIELD_SYNC_TYPE = UCC_BIT(1),
    UCC_CONTEXT_PARAM_FIELD_OOB = UCC_BIT(2),
    UCC_CONTEXT_PARAM_FIELD_ID = UCC_BIT(3),
    UCC_CONTEXT_PARAM_FIELD_MEM_PARAMS = UCC_BIT(4)
};

typedef struct ucc_context_params {
    uint64_t mask;
    ucc_context_type_t type;
    ucc_coll_sync_type_t sync_type;
    ucc_context_oob_coll_t oob; /* without it, each team must bring its own */
    uint64_t ctx_id;
    ucc_mem_map_params_t mem_params; /* memory that collectives will use; any other memory works too */
} ucc_context_params_t;

enum ucc_context_attr_field {
    UCC_CONTEXT_ATTR_FIELD_TYPE = UCC_BIT(0),
    UCC_CONTEXT_ATTR_FIELD_SYNC_TYPE = UCC_BIT(1),
    UCC_CONTEXT_ATTR_FIELD_CTX_ADDR = UCC_BIT(2),
    UCC_CONTEXT_ATTR_FIELD_CTX_ADDR_LEN = UCC_BIT(3),
    UCC_CONTEXT_ATTR_FIELD_WORK_BUFFER_SIZE = UCC_BIT(4)
};

typedef struct ucc_context_attr {
    uint64_t mask;
    ucc_context_type_t type;
    ucc_coll_sync_type_t sync_type;
    ucc_context_addr_h ctx_addr; /* owned by the context */
    ucc_context_addr_len_t ctx_addr_len;
    uint64_t global_work_buffer_size;
} ucc_context_attr_t;

/* Starts from the settings that `lib` was opened with, and reads the environment again with the same prefix.
 * `filename`, unless NULL, overrides the library's files and yields to the environment. */
ucc_status_t ucc_context_config_read(ucc_lib_h lib, const char *filename, ucc_context_config_h *config);
void ucc_context_config_release(ucc_context_config_h config);
void ucc_context_config_print(ucc_context_config_h config, FILE *stream, const char *title,
                              ucc_config_print_flags_t flags);

/* As ucc_lib_config_modify. `component` is NULL, or a name such as "tl/ucp", whose settings are then named without
 * their TL_UCP_. A component that this library lacks gives UCC_ERR_NOT_FOUND. */
ucc_status_t ucc_context_config_modify(ucc_context_config_h config, const char *component, const char *name,
                                       const char *value);

/* With an OOB this blocks, and all its ranks call it; without one it is local. A NULL `config` stands for one read
 * with no file. */
ucc_status_t ucc_context_create(ucc_lib_h lib, const ucc_context_params_t *params, ucc_context_config_h config,
                                ucc_context_h *context);

/* Advances everything on the context and runs callbacks. It never waits, and is cheap when idle. Returns UCC_OK, or
 * UCC_ERR_TIMED_OUT from the call in which a request timed out. */
ucc_status_t ucc_context_progress(ucc_context_h context);

/* Uses no OOB, and waits for no dead peer. Destroy the context's teams first. */
ucc_status_t ucc_context_destroy(ucc_context_h context);
ucc_status_t ucc_context_get_attr(ucc_context_h context, ucc_context_attr_t *attr);

/* ---- Team ---- */

/* How untagged collectives find their partners. With POST_ORDERED or INIT_UNORDERED, all ranks post them in one
 * order. With any other value, and by default, all ranks init them in one order and may post them in any. */
typedef enum {
    UCC_COLLECTIVE_POST_ORDERED = 0,
    UCC_COLLECTIVE_POST_UNORDERED = 1,
    UCC_COLLECTIVE_INIT_ORDERED = 2, /* the default */
    UCC_COLLECTIVE_INIT_UNORDERED = 3,
    UCC_COLLECTIVE_INIT_AND_POST_ORDERED = 4,
    UCC_COLLECTIVE_INIT_AND_POST_UNORDERED = 5
} ucc_post_ordering_t;

typedef enum {
    UCC_COLLECTIVE_EP_RANGE_CONTIG = 0,   /* the endpoints are 0 to N-1, so `ep` is the rank */
    UCC_COLLECTIVE_EP_RANGE_NONCONTIG = 1 /* they are any distinct numbers */
} ucc_ep_range_type_t;

/* Accepted and never called: Tutti makes its own connections. */
typedef struct ucc_team_p2p_conn {
    int (*conn_info_lookup)(void *conn_ctx, uint64_t ep, ucc_p2p_conn_t **conn_info, void *request);
    int (*conn_info_release)(ucc_p2p_conn_t *conn_info);
    void *conn_ctx;
    ucc_status_t (*req_test)(void *request);
    ucc_status_t (*req_free)(void *request);
} ucc_team_p2p_conn_t;

typedef enum {
    UCC_EP_MAP_FULL = 1,    /* i */
    UCC_EP_MAP_STRIDED = 2, /* start + i * stride */
    UCC_EP_MAP_ARRAY = 3,   /* map[i] */
    UCC_EP_MAP_CB = 4       /* cb(i, cb_ctx) */
} ucc_ep_map_type_t;

struct ucc_ep_map_strided {
    uint64_t start;
    int64_t stride;
};

struct ucc_ep_map_array {
    void *map;
    size_t elem_size; /* 4 or 8 */
};

struct ucc_ep_map_cb {
    uint64_t (*cb)(uint64_t ep, void *cb_ctx);
    void *cb_ctx;
};

/* Turns team rank i, below `ep_num`, into a rank of the context's OOB. */
typedef struct ucc_ep_map_t {
    ucc_ep_map_type_t type;
    uint64_t ep_num;
    union {
        struct ucc_ep_map_strided strided;
        struct ucc_ep_map_array array;
        struct ucc_ep_map_cb cb;
    };
} ucc_ep_map_t;

enum ucc_team_params_field {
    UCC_TEAM_PARAM_FIELD_ORDERING = UCC_BIT(0),
    UCC_TEAM_PARAM_FIELD_OUTSTANDING_COLLS = UCC_BIT(1),
    UCC_TEAM_PARAM_FIELD_EP = UCC_BIT(2),
    UCC_TEAM_PARAM_FIELD_EP_LIST = UCC_BIT(3),
    UCC_TEAM_PARAM_FIELD_EP_RANGE = UCC_BIT(4),
    UCC_TEAM_PARAM_FIELD_TEAM_SIZE = UCC_BIT(5),
    UCC_TEAM_PARAM_FIELD_SYNC_TYPE = UCC_BIT(6),
    UCC_TEAM_PARAM_FIELD_OOB = UCC_BIT(7),
    UCC_TEAM_PARAM_FIELD_P2P_CONN = UCC_BIT(8),
    UCC_TEAM_PARAM_FIELD_MEM_PARAMS = UCC_BIT(9),
    UCC_TEAM_PARAM_FIELD_EP_MAP = UCC_BIT(10),
    UCC_TEAM_PARAM_FIELD_ID = UCC_BIT(11),
    UCC_TEAM_PARAM_FIELD_FLAGS = UCC_BIT(12)
};

enum ucc_team_flags {
    UCC_TEAM_FLAG_COLL_WORK_BUFFER = UCC_BIT(0),
    /* No later team will have this `id`. Otherwise the context keeps a small record of each id for good. */
    TUTTI_TEAM_FLAG_UNIQUE_ID = UCC_BIT(30),
    /* A block that is shorter than its receive count is delivered, with one warning, if it comes as one message. */
    TUTTI_TEAM_FLAG_SHORT_BLOCKS = UCC_BIT(29),
    /* One of these replaces UCC_REPRODUCIBLE: see tutti/reproducible.h. */
    TUTTI_TEAM_FLAG_ORDERED = UCC_BIT(28),
    TUTTI_TEAM_FLAG_EXACT = UCC_BIT(27)
};

/* The size comes from `team_size`, `oob` or `ep_map`, and the rank from a contiguous `ep` or from `oob`. Those that
 * are given must agree. With `ep_map` and `id` the team is made with no communication. */
typedef struct ucc_team_params {
    uint64_t mask;
    uint64_t flags;
    ucc_post_ordering_t ordering;
    uint64_t outstanding_colls; /* reserves room for so many requests; it is never a cap */
    uint64_t ep;                /* my endpoint */
    uint64_t *ep_list;          /* the endpoint of each rank */
    ucc_ep_range_type_t ep_range;
    uint64_t team_size;
    ucc_coll_sync_type_t sync_type;
    ucc_team_oob_coll_t oob; /* used until ucc_team_create_test has finished */
    ucc_team_p2p_conn_t p2p_conn;
    ucc_mem_map_params_t mem_params;
    ucc_ep_map_t ep_map; /* needs a context with an OOB, and then the team needs none */
    uint64_t id;         /* the same on all members, and unique among the context's live teams */
} ucc_team_params_t;

enum ucc_team_attr_field {
    UCC_TEAM_ATTR_FIELD_POST_ORDERING = UCC_BIT(0),
    UCC_TEAM_ATTR_FIELD_OUTSTANDING_CALLS = UCC_BIT(1),
    UCC_TEAM_ATTR_FIELD_EP = UCC_BIT(2),
    UCC_TEAM_ATTR_FIELD_EP_RANGE = UCC_BIT(3),
    UCC_TEAM_ATTR_FIELD_SYNC_TYPE = UCC_BIT(4),
    UCC_TEAM_ATTR_FIELD_MEM_PARAMS = UCC_BIT(5),
    UCC_TEAM_ATTR_FIELD_SIZE = UCC_BIT(6),
    UCC_TEAM_ATTR_FIELD_EPS = UCC_BIT(7)
};

typedef struct ucc_team_attr {
    uint64_t mask;
    ucc_post_ordering_t ordering;
    uint64_t outstanding_colls;
    uint64_t ep;
    ucc_ep_range_type_t ep_range;
    ucc_coll_sync_type_t sync_type;
    ucc_mem_map_params_t mem_params;
    uint32_t size;
    uint64_t *eps; /* the endpoint of each rank; the team owns the array until it is destroyed */
} ucc_team_attr_t;

/* Starts to make a team, and never waits. All members call it. `num_contexts` must be 1. */
ucc_status_t ucc_team_create_post(ucc_context_h *contexts, uint32_t num_contexts, const ucc_team_params_t *params,
                                  ucc_team_h *team);

/* Advances the creation by itself: UCC_INPROGRESS until the team is ready or has failed. */
ucc_status_t ucc_team_create_test(ucc_team_h team);

/* Local, and never returns UCC_INPROGRESS. Finalize the team's requests first. */
ucc_status_t ucc_team_destroy(ucc_team_h team);
ucc_status_t ucc_team_get_attr(ucc_team_h team, ucc_team_attr_t *attr);

/* Every rank of `parent` calls it, in the order of an untagged collective. Those with a nonzero `included` form the
 * new team, in the parent's order, and finish it with ucc_team_create_test. The others get NULL. */
ucc_status_t ucc_team_create_from_parent(uint64_t my_ep, uint32_t included, ucc_team_h parent, ucc_team_h *team);

/* ---- Collectives ---- */

typedef enum ucc_memory_type {
    UCC_MEMORY_TYPE_HOST = 0,
    UCC_MEMORY_TYPE_CUDA = 1,
    UCC_MEMORY_TYPE_CUDA_MANAGED = 2,
    UCC_MEMORY_TYPE_ROCM = 3,
    UCC_MEMORY_TYPE_ROCM_MANAGED = 4,
    UCC_MEMORY_TYPE_LAST = 5,
    UCC_MEMORY_TYPE_UNKNOWN = UCC_MEMORY_TYPE_LAST /* the library finds out */
} ucc_memory_type_t;

/* Without a reduction, sides and ranks may differ in datatype as long as they agree in bytes. */
typedef struct ucc_coll_buffer_info {
    void *buffer; /* may be NULL when count is 0 */
    ucc_count_t count;
    ucc_datatype_t datatype;
    ucc_memory_type_t mem_type;
} ucc_coll_buffer_info_t;

/* One block for each rank, in any order and with gaps. Both arrays are copied at init. Despite their types they hold
 * uint32_t, unless the COUNT_64BIT or DISPLACEMENTS_64BIT flag is set. */
typedef struct ucc_coll_buffer_info_v {
    void *buffer; /* may be NULL, with addresses as displacements */
    ucc_count_t *counts;
    ucc_aint_t *displacements; /* in elements of `datatype` */
    ucc_datatype_t datatype;
    ucc_memory_type_t mem_type;
} ucc_coll_buffer_info_v_t;

typedef enum {
    UCC_COLL_ARGS_FLAG_IN_PLACE = UCC_BIT(0), /* see ucc_coll_type_t; of a rooted collective, only the root's counts */
    UCC_COLL_ARGS_FLAG_PERSISTENT = UCC_BIT(1), /* may be posted again after each UCC_OK */
    UCC_COLL_ARGS_FLAG_COUNT_64BIT = UCC_BIT(2),
    UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT = UCC_BIT(3),
    UCC_COLL_ARGS_FLAG_CONTIG_SRC_BUFFER = UCC_BIT(4), /* the blocks of a v form follow each other */
    UCC_COLL_ARGS_FLAG_CONTIG_DST_BUFFER = UCC_BIT(5),
    UCC_COLL_ARGS_FLAG_TIMEOUT = UCC_BIT(6), /* `timeout` is set */
    UCC_COLL_ARGS_FLAG_MEM_MAPPED_BUFFERS = UCC_BIT(7),
    UCC_COLL_ARGS_FLAG_SRC_MEMH_GLOBAL = UCC_BIT(8), /* src_memh holds a handle for each rank */
    UCC_COLL_ARGS_FLAG_DST_MEMH_GLOBAL = UCC_BIT(9)
} ucc_coll_args_flags_t;

/* These go into `flags` too, and never change a result. OPTIMIZE_LATENCY says that the caller will wait at once, so
 * post may poll a fixed, small number of times before it returns, whatever the peers do. */
typedef enum {
    UCC_COLL_ARGS_HINT_OPTIMIZE_OVERLAP_CPU = UCC_BIT(24),
    UCC_COLL_ARGS_HINT_OPTIMIZE_OVERLAP_GPU = UCC_BIT(25),
    UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY = UCC_BIT(26),
    UCC_COLL_ARGS_HINT_CONTIG_SRC_BUFFER = UCC_COLL_ARGS_FLAG_CONTIG_SRC_BUFFER,
    UCC_COLL_ARGS_HINT_CONTIG_DST_BUFFER = UCC_COLL_ARGS_FLAG_CONTIG_DST_BUFFER
} ucc_coll_args_hints_t;

/* Either way, a failure reaches every rank of the team. */
typedef enum { UCC_ERR_TYPE_LOCAL = 0, UCC_ERR_TYPE_GLOBAL = 1 } ucc_error_type_t;

enum ucc_coll_args_field {
    UCC_COLL_ARGS_FIELD_FLAGS = UCC_BIT(0),
    UCC_COLL_ARGS_FIELD_TAG16 = UCC_BIT(1), /* what UCC's own header calls FIELD_TAG */
    UCC_COLL_ARGS_FIELD_CB = UCC_BIT(2),
    UCC_COLL_ARGS_FIELD_GLOBAL_WORK_BUFFER = UCC_BIT(3),
    UCC_COLL_ARGS_FIELD_ACTIVE_SET = UCC_BIT(4),
    UCC_COLL_ARGS_FIELD_MEM_MAP_SRC_MEMH = UCC_BIT(5),
    UCC_COLL_ARGS_FIELD_MEM_MAP_DST_MEMH = UCC_BIT(6),
    UCC_COLL_ARGS_FIELD_TAG = UCC_BIT(30)
};

/* Only the fields that ucc_coll_type_t lists for the collective and the rank are read. */
typedef struct ucc_coll_args {
    uint64_t mask;
    ucc_coll_type_t coll_type;
    union {
        ucc_coll_buffer_info_t info;
        ucc_coll_buffer_info_v_t info_v;
    } src, dst;
    ucc_reduction_op_t op;
    uint64_t flags; /* ucc_coll_args_flags_t and ucc_coll_args_hints_t */
    uint64_t root;  /* a team rank, also in an active set */
    ucc_error_type_t error_type;
    uint16_t tag16;           /* where programs built with UCC's header put their tag; the same space as `tag` */
    void *global_work_buffer; /* accepted and not needed */
    ucc_coll_callback_t cb;
    double timeout; /* seconds from each post; then the request ends with UCC_ERR_TIMED_OUT */
    /* Only the team ranks start + i * stride, for i below size, call the collective. */
    struct {
        uint64_t start;
        int64_t stride;
        uint64_t size;
    } active_set;
    union {
        ucc_mem_map_mem_h local_memh;
        ucc_mem_map_mem_h *global_memh;
    } src_memh, dst_memh;
    /* Tagged collectives match by team and tag, in any order and from any thread. Those with equal tags run in the
     * order of their posts. Untagged ones match as ucc_post_ordering_t says. */
    ucc_coll_id_t tag;
} ucc_coll_args_t;

/* Makes a request, with the status UCC_OPERATION_INITIALIZED. It reads no buffer and waits for no peer.
 * UCC_ERR_NOT_SUPPORTED is the same on all ranks, so they can fall back to something else together. */
ucc_status_t ucc_collective_init(ucc_coll_args_t *args, ucc_coll_req_h *request, ucc_team_h team);

/* Starts a request and waits for no peer. The buffers belong to the library until the request completes, which may
 * be before this returns. Never returns UCC_INPROGRESS; if it returns an error, the callback does not run. */
ucc_status_t ucc_collective_post(ucc_coll_req_h request);
ucc_status_t ucc_collective_init_and_post(ucc_coll_args_t *args, ucc_coll_req_h *request, ucc_team_h team);

/* Only reads the status: ucc_context_progress does the work. After UCC_OK the result is visible to this thread. */
static inline ucc_status_t ucc_collective_test(ucc_coll_req_h request)
{
    return __atomic_load_n(&request->status, __ATOMIC_ACQUIRE);
}

/* Releases a request. One that is in progress gives UCC_ERR_INVALID_PARAM and goes on. */
ucc_status_t ucc_collective_finalize(ucc_coll_req_h request);

/* ---- Execution engines: collectives that start when other work ends ---- */

typedef enum ucc_ee_type {
    UCC_EE_FIRST = 0,
    UCC_EE_CUDA_STREAM = UCC_EE_FIRST,
    UCC_EE_CPU_THREAD = 1,
    UCC_EE_ROCM_STREAM = 2,
    UCC_EE_LAST = 3,
    UCC_EE_UNKNOWN = UCC_EE_LAST
} ucc_ee_type_t;

typedef struct ucc_ee_params {
    ucc_ee_type_t ee_type;
    void *ee_context; /* the stream, for a stream engine */
    size_t ee_context_size;
} ucc_ee_params_t;

typedef enum ucc_event_type {
    UCC_EVENT_COLLECTIVE_POST = UCC_BIT(0),
    UCC_EVENT_COLLECTIVE_COMPLETE = UCC_BIT(1),
    UCC_EVENT_COMPUTE_COMPLETE = UCC_BIT(2),
    UCC_EVENT_OVERFLOW = UCC_BIT(3)
} ucc_event_type_t;

typedef struct ucc_event {
    ucc_event_type_t ev_type;
    void *ev_context;
    size_t ev_context_size;
    ucc_coll_req_h req;
} ucc_ev_t;

/* An engine may outlive its team. */
ucc_status_t ucc_ee_create(ucc_team_h team, const ucc_ee_params_t *params, ucc_ee_h *ee);
ucc_status_t ucc_ee_destroy(ucc_ee_h ee);

/* Takes the oldest event that the library has made, or gives UCC_ERR_NOT_FOUND. ucc_ee_ack_event releases it. */
ucc_status_t ucc_ee_get_event(ucc_ee_h ee, ucc_ev_t **event);
ucc_status_t ucc_ee_ack_event(ucc_ee_h ee, ucc_ev_t *event);

/* Tells the engine of the caller's own event, such as the end of a computation. */
ucc_status_t ucc_ee_set_event(ucc_ee_h ee, ucc_ev_t *event);

/* Waits for the library's next event and copies it to `event`. */
ucc_status_t ucc_ee_wait(ucc_ee_h ee, ucc_ev_t *event);

/* Posts event->req once `event`, a UCC_EVENT_COMPUTE_COMPLETE, has happened: on a stream, after the work that is
 * queued there; on a CPU thread, at ucc_ee_set_event. */
ucc_status_t ucc_collective_triggered_post(ucc_ee_h ee, ucc_ev_t *event);

/* ---- Mapped memory ---- */

typedef enum {
    UCC_MEM_MAP_MODE_EXPORT = 0,
    UCC_MEM_MAP_MODE_IMPORT = 1,
    UCC_MEM_MAP_MODE_EXPORT_OFFLOAD = 2,
    UCC_MEM_MAP_MODE_IMPORT_OFFLOAD = 3,
    UCC_MEM_MAP_MODE_LAST = 4
} ucc_mem_map_mode_t;

/* Local. Export takes one segment and gives a handle of `*memh_size` plain bytes. A peer imports a copy of those
 * bytes, in place, by passing it in `*memh`. */
ucc_status_t ucc_mem_map(ucc_context_h context, ucc_mem_map_mode_t mode, const ucc_mem_map_params_t *params,
                         size_t *memh_size, ucc_mem_map_mem_h *memh);

/* Frees a handle of either kind and sets `*memh` to NULL. */
ucc_status_t ucc_mem_unmap(ucc_mem_map_mem_h *memh);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
