/* Handles and scalar types of the UCC interface. */
#ifndef TUTTI_API_UCC_DEF_H
#define TUTTI_API_UCC_DEF_H

#include <stddef.h>
#include <stdint.h>
#include <ucc/api/ucc_status.h>

#define UCC_BIT(i) (1UL << (i))
#define UCC_MASK(i) (UCC_BIT(i) - 1)

typedef struct ucc_lib_info *ucc_lib_h;
typedef struct ucc_lib_config *ucc_lib_config_h;
typedef struct ucc_context *ucc_context_h;
typedef struct ucc_context_config *ucc_context_config_h;
typedef struct ucc_team *ucc_team_h;
typedef struct ucc_ee *ucc_ee_h;
typedef struct ucc_mem_handle *ucc_mem_h;
typedef struct ucc_dt_generic ucc_dt_generic_t;
typedef void *ucc_mem_map_mem_h;
typedef void *ucc_p2p_conn_t;
typedef void *ucc_context_addr_h;
typedef size_t ucc_context_addr_len_t;

/* The public start of a request. Read it with ucc_collective_test. */
typedef struct ucc_coll_req {
    ucc_status_t status;
} ucc_coll_req_t;
typedef struct ucc_coll_req *ucc_coll_req_h;

typedef uint64_t ucc_count_t;   /* a number of elements */
typedef uint64_t ucc_aint_t;    /* a displacement, in elements */
typedef uint64_t ucc_coll_id_t; /* a tag; all 64 bits count, where UCC's own header has 16 */

/* Runs once for each post, after the final status is written, on errors too. It may run inside post or inside
 * progress, with no lock of the library held, and it may finalize the request. */
typedef struct ucc_coll_callback {
    void (*cb)(void *data, ucc_status_t status);
    void *data;
} ucc_coll_callback_t;

/* The low three bits of a ucc_datatype_t tell its class. */
typedef enum {
    UCC_DATATYPE_PREDEFINED = 0,
    UCC_DATATYPE_GENERIC = 1,
    UCC_DATATYPE_SHIFT = 3,
    UCC_DATATYPE_CLASS_MASK = 7
} ucc_dt_type_t;

typedef enum {
    UCC_CONFIG_PRINT_CONFIG = 1, /* a NAME=value line for each setting */
    UCC_CONFIG_PRINT_HEADER = 2, /* the title */
    UCC_CONFIG_PRINT_DOC = 4,    /* help and syntax, as comments */
    UCC_CONFIG_PRINT_HIDDEN = 8  /* also the settings that are meant for tests */
} ucc_config_print_flags_t;

#endif
