/* MPI's datatypes and operations, in Tutti's terms. */
#ifndef TUTTI_MPI_DATATYPE_H
#define TUTTI_MPI_DATATYPE_H

#include "offload.h"

#pragma GCC visibility push(hidden)

#define NO_TYPE UINT64_MAX

/* ---- typemap.c: where a datatype's bytes lie ---- */

/* Items of `bytes` each, a stride apart. An item is a run of bytes, or else what `list` says. */
struct repetition {
    MPI_Aint offset, stride;
    size_t count, bytes;
    const struct repetition_list *list;
};

struct typemap {
    struct repetition items; /* the datatype, over and over; offsets count from its first byte */
    struct repetition_list *allocations;
};

/* PASS_DATATYPE for a constructor that it does not know. Then, and after an error too, the map must be freed. */
int typemap_make(MPI_Datatype type, struct typemap *map);
void typemap_free(struct typemap *map);
/* A tutti_copy_t. */
void typemap_copy(const void *map, void *first_byte, size_t offset, void *packed, size_t bytes, int packs);

/* Calls `visit` for each type that this one was made from, until one fails. PASS_DATATYPE if there is none. */
int type_visit_parts(MPI_Datatype type, int (*visit)(MPI_Datatype, void *), void *state);

/* ---- datatype.c ---- */

/* What is known of a datatype. That of a derived one is its attribute, and lives on while requests hold it. */
struct type_layout {
    MPI_Count size, extent;
    MPI_Count first_byte, reach; /* its true lower bound and extent */
    bool contiguous;             /* also from one to the next */
    bool is_mapped, is_derived;
    const struct basic_type *element; /* if all are of one type */
    struct typemap map;
    ucc_datatype_t of_bytes, of_elements; /* views, or NO_TYPE */
    atomic_int holders;
};

struct mpi_reduction {
    ucc_reduction_op_t op;
    ucc_datatype_t element, view; /* the second is for a datatype that is not contiguous */
    MPI_Count element_size;
    struct type_layout *layout;
    bool calls_mpi;
};

int datatypes_begin(void);
void datatypes_end(void);
int datatype_layout(MPI_Datatype type, struct type_layout **layout);
void layout_hold(struct type_layout *layout);
void layout_release(struct type_layout *layout);
/* With `calls_mpi`, it leaves the datatypes to applied_op_prepare. */
int datatype_reduction(MPI_Datatype type, MPI_Op op, struct mpi_reduction *reduction);

/* ---- applied_op.c: an operation that only the MPI can apply ---- */

int applied_op_prepare(struct communicator *communicator, MPI_Datatype type, MPI_Op op,
                       struct mpi_reduction *reduction);
void applied_op_free(struct applied_op *applied);

/* ---- pack.c ---- */

/* By the MPI, for what we cannot reach or map. */
int pack_by_mpi(bool packs, void *user, MPI_Count count, MPI_Datatype type, char *packed, MPI_Count bytes);

#pragma GCC visibility pop

#endif
