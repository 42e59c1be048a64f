"""Times the package tutti beside mpi4py, on freshly written NumPy arrays. On an idle machine, run

    mpirun -n 2 python beside_mpi4py.py

Both live in the same processes and take turns. A figure is the median, over batches, of the slowest rank's mean.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial

import harness
import numpy as np
import tutti
from mpi4py import MPI

ROUNDS = 15
WORLD = tutti.world()


def time_batch(call: Callable[[], object], refill: Callable[[], object], calls: int) -> list[float]:
    """Less the time of the refills."""
    MPI.COMM_WORLD.Barrier()
    start = time.perf_counter()
    for _ in range(calls):
        refill()
        call()
    middle = time.perf_counter()
    for _ in range(calls):
        refill()
    return [(2 * middle - start - time.perf_counter()) / calls]


def main() -> None:
    for size in (8, 4 << 10, 1 << 20):
        array = np.empty(size // 8)
        calls = {
            "tutti": partial(WORLD.allreduce, array),
            "mpi4py": partial(MPI.COMM_WORLD.Allreduce, MPI.IN_PLACE, array),
        }
        refill, count = partial(array.fill, 1), min(5000, (50 << 20) // size)
        batches = {name: partial(time_batch, call, refill, count) for name, call in calls.items()}
        times = harness.interleave(batches, ROUNDS)
        WORLD.allreduce(slowest := np.array(list(times.values())), op="max")
        ours, theirs = map(statistics.median, slowest.tolist())
        text = f"allreduce of {size} B: {ours * 1e6:.2f} us, and {theirs * 1e6:.2f} with mpi4py: {theirs / ours:.2f} x"
        if WORLD.rank == 0:
            print(harness.verdict(f"{text}, at least 1.5", theirs >= 1.5 * ours) if size == 8 else text)


if __name__ == "__main__":
    main()
