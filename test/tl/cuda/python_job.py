"""With CuPy and PyTorch on a GPU: run it by tutti_run -n 2, or with the argument mpi by mpirun -n 2 tutti_exec."""

import sys

import cupy
import torch
import tutti

cupy.zeros(1)
if sys.argv[1:]:
    from mpi4py import MPI

    rank, size = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size
else:
    rank, size = tutti.world().rank, tutti.world().size

for count, path in ((100, "staged"), (1 << 22, "direct")):
    before = tutti.device_counts()[path]
    with cupy.cuda.Stream(non_blocking=True) as stream:
        array = cupy.full(count, rank + 1, "f")
        if sys.argv[1:]:
            stream.synchronize()
            MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, array)
        else:
            tutti.world().allreduce(array)
        assert (array == size * (size + 1) // 2).all()
    assert tutti.device_counts()[path] == before + 1, tutti.device_counts()

with torch.cuda.stream(torch.cuda.Stream()):
    tensor = torch.zeros(1 << 20, device="cuda", dtype=torch.bfloat16)
    torch.cuda._sleep(100_000_000)
    tutti.world().iallreduce(tensor.add_(1)[::2]).wait()
    assert (tensor[::2] == size).all() and (tensor[1::2] == 1).all()
print(f"rank {rank} passed")
