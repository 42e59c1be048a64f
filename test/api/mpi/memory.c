/* MPI_Alloc_mem. Only the allgather here is long enough to be read where it lies, so the report's count is known. */
#include "scenarios.h"

#include <stdint.h>
#include <stdio.h>

enum { COUNT = 1 << 18 };

static void fill(int *data, int owner)
{
    for (int i = 0; i < COUNT; i++)
        data[i] = i + owner;
}

static void expect_filled(const int *data, int owner)
{
    for (int i = 0; i < COUNT; i++)
        EXPECT(data[i] == i + owner);
}

static int *allocate(size_t bytes, const char *key, long value)
{
    char text[32];
    int *data = NULL;
    MPI_Info info;
    MPI_Info_create(&info);
    snprintf(text, sizeof text, "%ld", value);
    if (key)
        MPI_Info_set(info, key, text);
    EXPECT(MPI_Alloc_mem((MPI_Aint)bytes, info, &data) == MPI_SUCCESS);
    MPI_Info_free(&info);
    return data;
}

static void exchange(int *own, int *all)
{
    fill(own, rank);
    MPI_Allgather(own, COUNT, MPI_INT, all, COUNT, MPI_INT, WORLD);
    for (int owner = 0; owner < size; owner++)
        expect_filled(all + (size_t)owner * COUNT, owner);

    MPI_Sendrecv(own, COUNT, MPI_INT, next, 0, all, COUNT, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    expect_filled(all, previous);

    MPI_Win window;
    fill(all, -1);
    MPI_Win_create(all, COUNT * sizeof *all, sizeof *all, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window);
    MPI_Put(own, COUNT, MPI_INT, next, 0, COUNT, MPI_INT, window);
    MPI_Win_unlock(next, window);
    MPI_Win_free(&window);
    expect_filled(all, previous);
}

void alloc_mem(void)
{
    static const char alignment[] = "mpi_minimum_memory_alignment";
    size_t bytes = COUNT * sizeof(int);
    int *all;
    MPI_Alloc_mem((MPI_Aint)bytes * size, MPI_INFO_NULL, &all);
    /* The first two are Tutti's. */
    int *sources[] = {allocate(bytes, NULL, 0), allocate(bytes, alignment, 1 << 21), allocate(bytes, "unknown", 1)};
    EXPECT((uintptr_t)sources[1] % (1 << 21) == 0);
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
        exchange(sources[i], all);
        EXPECT(MPI_Free_mem(sources[i]) == MPI_SUCCESS);
    }
    for (long power = 8; power <= 1 << 16; power *= 8) {
        int *small = allocate(24, alignment, power);
        EXPECT((uintptr_t)small % power == 0 && MPI_Free_mem(small) == MPI_SUCCESS);
    }
    EXPECT(MPI_Free_mem(allocate(0, NULL, 0)) == MPI_SUCCESS);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    EXPECT(MPI_Free_mem(all + 1) == MPI_ERR_BASE && MPI_Free_mem(all) == MPI_SUCCESS);
}
