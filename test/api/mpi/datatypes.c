/* Every way in which MPI lets a program say where its data is. */
#include "scenarios.h"

#include <stdlib.h>
#include <unistd.h>

static MPI_Datatype committed(MPI_Datatype type)
{
    MPI_Type_commit(&type);
    return type;
}

void datatypes(void)
{
    MPI_Datatype swapped, pair, absolute;
    MPI_Type_indexed(2, (int[]){1, 1}, (int[]){1, 0}, MPI_INT, &swapped); /* no gap, and yet not plain */
    MPI_Type_contiguous(2, MPI_INT, &pair);
    swapped = committed(swapped), pair = committed(pair);
    int two[2] = {rank + 1, rank + 2};
    MPI_Bcast(two, 1, rank == 0 ? pair : swapped, 0, WORLD);
    EXPECT(two[rank != 0] == 1 && two[rank == 0] == 2);
    MPI_Allreduce(MPI_IN_PLACE, two, rank == 0 ? 2 : 1, rank == 0 ? MPI_INT : swapped, MPI_SUM, WORLD);
    EXPECT(two[rank != 0] == size && two[rank == 0] == 2 * size);

    MPI_Aint address;
    MPI_Request request;
    MPI_Get_address(two, &address);
    MPI_Type_create_hindexed(1, &(int){1}, &address, swapped, &absolute);
    absolute = committed(absolute);
    two[0] = 10 * rank, two[1] = 10 * rank + 1;
    usleep(rank == 1 ? 5000 : 0);
    MPI_Ibcast(MPI_BOTTOM, 1, absolute, 1, WORLD, &request);
    MPI_Type_free(&absolute), MPI_Type_free(&swapped), MPI_Type_free(&pair);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(two[0] == 10 && two[1] == 11);

    struct {
        double number;
        int index;
    } padded[2] = {{rank, rank}, {rank + 0.5, -rank}};
    MPI_Bcast(padded, 2, MPI_DOUBLE_INT, 1, WORLD);
    EXPECT(padded[0].index == 1 && padded[1].number == 1.5 && padded[1].index == -1);

    int all[size], counts[size], displacements[size];
    for (int i = 0; i < size; i++)
        counts[i] = 1, displacements[i] = -i;
    MPI_Allgatherv(&rank, 1, MPI_INT, &all[size - 1], counts, displacements, MPI_INT, WORLD);
    for (int i = 0; i < size; i++)
        EXPECT(all[size - 1 - i] == i);
}

void odd_blocks(void)
{
    int all[2 * size], ones[size], even[size], odd[size], zeros[size], backwards[size];
    for (int i = 0; i < size; i++)
        ones[i] = 1, zeros[i] = 0, even[i] = 2 * i, odd[i] = 2 * i + 1, backwards[i] = -2 * i;

    /* Sent and received blocks alternate in one array. */
    for (int i = 0; i < 2 * size; i++)
        all[i] = 100 * rank + i;
    MPI_Alltoallv(all, ones, even, MPI_INT, &all[1], ones, even, MPI_INT, WORLD);
    for (int i = 0; i < size; i++)
        EXPECT(all[even[i]] == 100 * rank + even[i] && all[odd[i]] == 100 * i + even[rank]);

    /* One block goes to all, and arrives below the buffer's address. */
    int *last = &all[2 * size - 1], got = -1;
    MPI_Alltoallv(&rank, ones, zeros, MPI_INT, last, ones, backwards, MPI_INT, WORLD);
    for (int i = 0; i < size; i++)
        EXPECT(last[backwards[i]] == i);
    MPI_Scatterv(last, ones, backwards, MPI_INT, &got, 1, MPI_INT, 1, WORLD);
    EXPECT(got == rank);

    MPI_Datatype downwards, absolute;
    MPI_Type_create_resized(MPI_INT, 0, -(MPI_Aint)sizeof(int), &downwards);
    downwards = committed(downwards);
    MPI_Allgather(&next, 1, MPI_INT, last, 1, downwards, WORLD);
    for (int i = 0; i < size; i++)
        EXPECT(last[-i] == (i + 1) % size);

    MPI_Aint address;
    MPI_Get_address(all, &address);
    MPI_Type_create_hindexed(1, ones, &address, MPI_INT, &absolute);
    absolute = committed(absolute);
    MPI_Allgather(&previous, 1, MPI_INT, MPI_BOTTOM, 1, absolute, WORLD);
    for (int i = 0; i < size; i++)
        EXPECT(all[i] == (i + size - 1) % size);
    MPI_Type_free(&downwards), MPI_Type_free(&absolute);

    /* Rank 0 has nothing to send, and so no buffer. */
    ones[0] = 0, backwards[0] = -(1 << 30);
    MPI_Gatherv(rank ? &rank : NULL, ones[rank], MPI_INT, last, ones, backwards, MPI_INT, 1, WORLD);
    for (int i = 1; rank == 1 && i < size; i++)
        EXPECT(last[backwards[i]] == i);
#ifdef MPICH
    MPI_Gatherv(&next, ones[rank], rank ? MPI_INT : MPI_DATATYPE_NULL, all, ones, odd, MPI_INT, 1, WORLD);
    EXPECT(rank != 1 || all[odd[1]] == next);
    MPI_Alltoallv(&next, rank ? ones : zeros, zeros, rank ? MPI_INT : MPI_DATATYPE_NULL, all, rank ? ones : zeros, even,
                  MPI_INT, WORLD);
    EXPECT(rank == 0 || all[even[1]] == 2 % size);
#endif
#if MPI_VERSION >= 4
    MPI_Count bytes[size];
    MPI_Aint addresses[size];
    for (int i = 0; i < size; i++)
        bytes[i] = sizeof(int), MPI_Get_address(&all[even[i]], &addresses[i]);
    MPI_Allgatherv_c(&rank, sizeof(int), MPI_BYTE, MPI_BOTTOM, bytes, addresses, MPI_BYTE, WORLD);
    for (int i = 0; i < size; i++)
        EXPECT(all[even[i]] == i);
#endif
}

/* More bytes than an int counts: as many elements, and as one, like mpi4py's large objects. */
void huge(void)
{
    enum { HALF = 1 << 27, TAIL = 3, STRIDE = 1 << 20 };
    size_t count = 2UL * HALF + TAIL;
    double *data = calloc(count, sizeof *data);
    EXPECT(data);
    MPI_Datatype body, whole;
    MPI_Request request;
    MPI_Type_vector(2, HALF, HALF, MPI_DOUBLE, &body);
    MPI_Type_create_struct(2, (int[]){1, TAIL}, (MPI_Aint[]){0, sizeof *data * 2 * HALF},
                           (MPI_Datatype[]){body, MPI_DOUBLE}, &whole);
    whole = committed(whole);
    for (int root = 0; root < 2; root++) { /* rank 0 packs, and then unpacks */
        for (size_t i = TAIL - 1; i < count; i += STRIDE)
            data[i] = (double)(i + rank);
        if (rank == 0)
            MPI_Ibcast(data, 1, whole, root, WORLD, &request);
        else
#if MPI_VERSION >= 4
            MPI_Ibcast_c(data, (MPI_Count)(count * sizeof *data), MPI_BYTE, root, WORLD, &request);
#else
            MPI_Ibcast(data, (int)count, MPI_DOUBLE, root, WORLD, &request);
#endif
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (size_t i = TAIL - 1; i < count; i += STRIDE)
            EXPECT(data[i] == (double)(i + root));
    }
    MPI_Type_free(&body), MPI_Type_free(&whole);
    free(data);
}
