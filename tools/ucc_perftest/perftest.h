/* ucc_perftest times one collective over a range of sizes, on new data each time, and checks every result.
 * It uses only the public interface, and exchanges its own figures over the world's OOB. */
#ifndef TUTTI_PERFTEST_H
#define TUTTI_PERFTEST_H

#include <stdbool.h>
#include <stdio.h>
#include <ucc/api/tutti.h>

enum { EXIT_USAGE = 2 };

/* ---- memory.c: where buffers live. Each function exits when it fails. ---- */

struct memory {
    const char *name;
    ucc_memory_type_t type;
    /* Starts the driver, which the library looks for when it makes a context. May be NULL. */
    void (*load)(void);
    /* Picks this rank's device, and describes the engine for triggered posts. */
    void (*open)(const tutti_world_t *world, ucc_ee_params_t *engine);
    void *(*allocate)(size_t bytes);
    void (*release)(void *buffer);
    /* To and from host memory, complete on return. NULL when the host can reach this memory. */
    void (*upload)(void *buffer, const void *host, size_t bytes);
    void (*download)(void *host, const void *buffer, size_t bytes);
    /* Lets a triggered post run. NULL if the engine does that itself. */
    ucc_status_t (*trigger)(ucc_ee_h engine, ucc_ev_t *event);
};

extern const struct memory cuda_memory;
extern const struct memory *const memories[]; /* ends with NULL */

void *allocate_zeroed(size_t count, size_t size);

/* ---- matrices.c: the counts of --gen file ---- */

struct matrices {
    uint64_t *counts; /* for each matrix, sender and receiver; NULL without a file */
    size_t count;
};

/* Exits after a mistake. */
struct matrices read_matrices(const char *path, uint32_t ranks, bool must_be_symmetric);

/* ---- options.c ---- */

/* With the most ranks and the widest type, a buffer's size still fits 64 bits. */
#define MOST_ELEMENTS (1ULL << 36)

/* These two exit after a mistake. All ranks find the same one, and rank 0 says so. */
__attribute__((format(printf, 1, 2), noreturn)) void refuse(const char *format, ...);
uint64_t parse_number(const char *option, const char *text, uint64_t least, uint64_t most);

enum blocks { NO_BLOCK, ONE_BLOCK, BLOCK_PER_RANK };
enum { REDUCES = 1, VARIES = 2, ROOT_SENDS = 4, ROOT_RECEIVES = 8 };

struct collective {
    const char *name;
    ucc_coll_type_t type;
    enum blocks sends, receives;
    unsigned traits;
};

enum number { INTEGER, HALF, BRAIN, REAL, COMPLEX };

struct datatype {
    const char *name;
    ucc_datatype_t type;
    size_t size;
    enum number number;
};

enum mapping { MAP_NONE, MAP_LOCAL, MAP_GLOBAL };

struct options {
    const struct collective *collective;
    const struct datatype *datatype;
    const struct memory *memory;
    ucc_reduction_op_t op;
    const char *op_name;
    enum mapping mapping;
    uint64_t first_count, last_count, factor, root, root_shift, buffer_sets, seed;
    uint64_t iterations, warmups; /* BY_SIZE unless given */
    bool in_place, persistent, triggered, bandwidth, uneven;
    const char *json; /* a path, "-" or NULL */
    const char *matrix_path;
    struct matrices matrices;
};

#define BY_SIZE UINT64_MAX

/* Exits after --help or a mistake. */
struct options parse_options(int argc, char **argv, const tutti_world_t *world);

struct bench {
    const tutti_world_t *world;
    struct options options;
    ucc_ee_h engine;
    struct reference *reference;
    bool table; /* these two only on rank 0 */
    FILE *json;
    uint64_t reported;
};

/* main.c. Both exit when they fail. */
void require(ucc_status_t status, const char *action);
void *gather_from_all(const tutti_world_t *world, void *mine, size_t bytes); /* the caller frees the result */

/* ---- reference.c: what the ranks send and must receive, as endless sequences of elements ---- */

struct reference *reference_create(const struct options *options, uint32_t rank, uint32_t size);
void reference_destroy(struct reference *reference);
void reference_fill(const struct reference *reference, char *elements, size_t count, size_t position);
/* The index of the first wrong element, or `count`. */
size_t reference_compare(const struct reference *reference, const char *elements, size_t count, size_t position);
uint64_t scramble(uint64_t seed, uint64_t a, uint64_t b);

/* ---- case.c: the buffers and arguments of one call ---- */

struct buffer {
    char *address, *host; /* the same, unless the memory needs staging */
    size_t bytes;
    ucc_mem_map_mem_h own_handle, *handles;
};

/* The blocks that this rank sends, or those that it receives. */
struct side {
    struct buffer *buffer; /* NULL when it has none */
    uint32_t blocks;
    uint64_t *counts, *displacements, total;
};

struct test_case {
    const struct bench *bench;
    struct buffer source, destination;
    struct side sent, received;
    uint64_t count;
    const uint64_t *matrix; /* or NULL */
    uint32_t root;
    ucc_coll_args_t args;
    ucc_coll_req_h request; /* kept only when persistent */
};

void case_init(struct test_case *test, const struct bench *bench, uint64_t count, const uint64_t *matrix);
void case_set_root(struct test_case *test, uint32_t root);
void case_fill(const struct test_case *test, uint64_t round);
/* Describes the first wrong element on the standard error. */
bool case_check(const struct test_case *test, uint64_t round);
void case_cleanup(struct test_case *test);

/* mapping.c: ucc_mem_map for the buffers, as the options ask. Collective. */
void map_buffers(struct test_case *test);
void unmap_buffers(struct test_case *test);

/* ---- report.c ---- */

struct result {
    uint64_t count, iterations;
    double mean, least, most; /* over the ranks, of each one's mean time in microseconds */
    bool correct;
};

void report_begin(struct bench *bench);
void report_result(struct bench *bench, const struct result *result);
void report_end(const struct bench *bench, bool correct);

#endif
