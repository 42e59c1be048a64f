"""Collectives on anything with the buffer protocol or DLPack, with no MPI and no PyTorch.

world = tutti.world()
world.allreduce(array)
"""

from ._core import Error, Port, Request, Team, alone, device_counts, join
from ._types import Array
from ._world import world

__all__ = ["Array", "Error", "Port", "Request", "Team", "alone", "device_counts", "join", "world"]
