! One program for mpif.h, `use mpi` and `use mpi_f08`, chosen by BINDING=1, 2 or 3. With an argument it makes only the
! one call that python_rank.py makes too.
module bindings_shared
#if BINDING == 3
    use mpi_f08
#define HANDLE(kind) type(kind)
#elif BINDING == 2
    use mpi
#endif
    use, intrinsic :: iso_c_binding
    implicit none
#if BINDING == 1
    include 'mpif.h'
#endif
#ifndef HANDLE
#define HANDLE(kind) integer
#endif
contains
    subroutine expect(holds, what)
        logical, intent(in) :: holds
        character(*), intent(in) :: what
        if (.not. holds) error stop what
    end subroutine

    ! Keeps the operand of the lower rank, and so does not commute.
#if BINDING == 3
    subroutine keep_first(from, to, count, datatype)
        type(c_ptr), value :: from, to
        integer :: count
        type(MPI_Datatype) :: datatype
        integer, pointer :: left(:), right(:)
        call c_f_pointer(from, left, [count])
        call c_f_pointer(to, right, [count])
#else
    subroutine keep_first(left, right, count, datatype)
        integer :: count, datatype, left(count), right(count)
#endif
        call expect(datatype == MPI_INTEGER, 'the datatype of a function')
        right = left
    end subroutine
end module

program bindings
    use bindings_shared
    implicit none
    integer :: rank, ranks, error, i, total(1), first(1), grid(3, 4)
    integer, volatile :: cell(1)
    integer, asynchronous :: pending(1)
    integer(MPI_ADDRESS_KIND) :: address(1)
    double precision :: best(2)
    complex(8) :: wave(1)
    logical :: anywhere(1)
    HANDLE(MPI_Request) :: request
    HANDLE(MPI_Datatype) :: absolute
    HANDLE(MPI_Op) :: op
    HANDLE(MPI_Comm) :: copy

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    total = rank
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    call expect(total(1) == ranks * (ranks - 1) / 2, 'in place')
    if (command_argument_count() == 0) call check_all()
    if (rank == 0) print '(a)', 'all results are right'
    call MPI_Finalize(error)
contains
    subroutine check_all()
        call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
        pending = rank
        call MPI_Iallreduce(MPI_IN_PLACE, pending, 1, MPI_INTEGER, MPI_MAX, copy, request, error)
        call MPI_Wait(request, MPI_STATUS_IGNORE, error)
        call expect(pending(1) == ranks - 1, 'a request')
        call MPI_Comm_free(copy, error)

        grid = reshape([(100 * rank + i, i = 1, 12)], [3, 4])
        call MPI_Bcast(grid(2, :), 4, MPI_INTEGER, 1, MPI_COMM_WORLD, error)
        call expect(all(grid(2, :) == [102, 105, 108, 111]) .and. grid(3, 1) == 100 * rank + 3, 'an array section')

        cell = rank + 7
        call MPI_Get_address(cell, address(1), error)
        call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute, error)
        call MPI_Type_commit(absolute, error)
        call MPI_Bcast(MPI_BOTTOM, 1, absolute, 0, MPI_COMM_WORLD, error)
        call expect(cell(1) == 7, 'MPI_BOTTOM')

        best = [dble(mod(rank, 2)), dble(rank)]
        call MPI_Allreduce(MPI_IN_PLACE, best, 1, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, MPI_COMM_WORLD, error)
        wave = cmplx(1, rank, 8)
        call MPI_Scan(MPI_IN_PLACE, wave, 1, MPI_DOUBLE_COMPLEX, MPI_SUM, MPI_COMM_WORLD, error)
        anywhere = rank == 1
        call MPI_Allreduce(MPI_IN_PLACE, anywhere, 1, MPI_LOGICAL, MPI_LOR, MPI_COMM_WORLD, error)
        call expect(all(best == 1) .and. wave(1) == cmplx(rank + 1, rank * (rank + 1) / 2, 8) .and. anywhere(1), 'types')

        call MPI_Op_create(keep_first, .false., op, error)
        total = rank + 5
        call MPI_Allreduce(total, first, 1, MPI_INTEGER, op, MPI_COMM_WORLD, error)
        call expect(first(1) == 5, 'a function')
    end subroutine
end program
