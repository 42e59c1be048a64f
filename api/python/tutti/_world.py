"""Joining the job that started this process."""

import os
import threading

from . import _core

_lock = threading.Lock()
_world: _core.Team | None = None


def world() -> _core.Team:
    """The team of all processes that tutti_run, mpirun, srun or torchrun started, or else of this one alone.

    The first call blocks until all have made it.
    """
    global _world
    with _lock:
        if _world is None:
            _world = _of_torchrun() if "TORCHELASTIC_RUN_ID" in os.environ else _core.world_of_launcher()
        return _world


def _of_torchrun() -> _core.Team:
    """Rank 0 takes the others in. They find its address in torchrun's store, for which PyTorch has the only client."""
    import torch.distributed

    store, rank, size = next(torch.distributed.rendezvous("env://"))
    key = f"tutti/world/{os.environ['TORCHELASTIC_RESTART_COUNT']}"
    seconds = store.timeout.total_seconds()
    if rank:
        return _core.join(store.get(key).decode(), order=rank, timeout=seconds)
    if size == 1:
        return _core.alone()
    port = _core.Port(os.environ.get("UCC_PORT_HOST") or os.environ["MASTER_ADDR"])
    store.set(key, port.address)
    return _core.alone().grow(port, size - 1, timeout=seconds)
