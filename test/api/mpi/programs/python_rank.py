"""A rank that loads its MPI late and privately. mpi4py calls the forms with large counts wherever it finds them."""
import sys
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
total = array("i", [rank])
world.Allreduce(MPI.IN_PLACE, total)
assert total[0] == size * (size - 1) // 2

if sys.argv[1:] == ["arrays"]:
    counts, own = [1 + r for r in range(size)], array("i", [rank] * (1 + rank))
    expected = array("i", [r for r in range(size) for _ in range(1 + r)])
    for root in range(size):
        got = array("i", [-1] * len(expected))
        world.Igatherv(own, (got, counts) if rank == root else None, root).Wait()
        assert (got == expected) == (rank == root)
    got = array("i", [-1] * len(expected))
    world.Alltoallv((own * size, [1 + rank] * size), (got, counts))
    assert got == expected
    sides = array("i", [-1, -1])
    world.Create_cart([size], [True]).Neighbor_alltoallv((array("i", [rank, rank]), [1, 1]), (sides, [1, 1]))
    assert list(sides) == [(rank - 1) % size, (rank + 1) % size]
    assert world.allgather(rank) == list(range(size))

    pending = world.Irecv(total, rank, 5)
    requests, statuses = [MPI.REQUEST_NULL, pending], [MPI.Status(), MPI.Status()]
    assert not MPI.Request.Get_status_all(requests) and MPI.Request.Get_status_some(requests) == []
    assert MPI.Request.Get_status_any(requests) == (MPI.UNDEFINED, False)
    world.Send(own[:1], rank, 5)
    while not MPI.Request.Get_status_all(requests, statuses):
        pass
    assert statuses[1].tag == 5 and MPI.Request.Get_status_any(requests) == (1, True)
    assert MPI.Request.Get_status_some(requests, statuses) == [1] and statuses[0].tag == 5
    pending.Wait()
    assert MPI.Request.Get_status_some(requests) is None
