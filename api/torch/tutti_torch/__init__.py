"""Tutti for PyTorch. init_process_group("tutti") needs no import; this module has what other backends lack."""

import contextlib
import operator
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from . import _plugin

__all__ = [
    "TaggedHookState",
    "device_counts",
    "failed_ranks",
    "flight_record",
    "memory_counts",
    "new_process_group",
    "options",
    "tagged",
    "tagged_allreduce_hook",
]

_plugin.register()  # for those who have turned off PyTorch's loading of entry points


def _own_backend(group: Any) -> Any:
    backend = _plugin.backend_of(group)
    if backend is None:
        raise ValueError("tutti: this needs a group that this rank belongs to and whose backend is tutti")
    return backend


def options(**settings: object) -> Any:
    """For `pg_options`: settings of the library for one group, such as TLS="ucp", named without UCC_."""
    return _plugin.extension().Options({name.upper(): str(value) for name, value in settings.items()})


def new_process_group(
    store: Any, rank: int, size: int, timeout: timedelta = timedelta(minutes=30), options: Any = None
) -> Any:
    """A process group of whoever meets in `store`. It needs no default group, and ends by its own shutdown()."""
    backend = _plugin.make(store, rank, size, timeout, options)
    group = dist.ProcessGroup(store, rank, size)
    group._set_default_backend(dist.ProcessGroup.BackendType.CUSTOM)
    for device in _plugin.DEVICES:
        group._register_backend(torch.device(device), dist.ProcessGroup.BackendType.CUSTOM, backend)
    return group


def failed_ranks(group: Any = None) -> list[int]:
    """What to give to shrink_group. Every survivor calls it, and all get the same ranks. It fails the group."""
    return _own_backend(group).failed_ranks()


def memory_counts() -> dict[str, int]:
    """Of the long messages that lay in memory that peers can read: mapped_bytes were read there, staged_bytes not."""
    return _plugin.extension().memory_counts()


def device_counts() -> dict[str, int]:
    """How many collectives on device memory have taken each path."""
    return _plugin.extension().device_counts()


def flight_record() -> dict[str, Any]:
    """The last operations of this process's Tutti groups and their states, in the format of PyTorch's dumps."""
    if hasattr(_plugin.extension(), "flight_record"):
        return _plugin.extension().flight_record()
    return pickle.loads(torch._C._distributed_c10d._dump_fr_trace(backend="tutti"))


@contextlib.contextmanager
def tagged(tag: int, group: Any = None) -> Iterator[None]:
    """Gives a 64-bit tag to the operations that this thread starts on `group` within the block.

    They match those with the same tag on the other ranks, in whatever order and on whatever threads the ranks start
    them. Operations with equal tags match in the order in which they are started.
    """
    tag = operator.index(tag)
    if not 0 <= tag < 2**64:
        raise ValueError(f"tutti: the tag {tag} is not between 0 and 2**64 - 1")
    serial, extension = _own_backend(group).serial, _plugin.extension()
    outer = extension.exchange_tag(serial, extension.ThreadTag(tag, False))
    try:
        yield
    finally:
        extension.exchange_tag(serial, outer)


@dataclass(frozen=True)
class TaggedHookState:
    """Bucket i gets the tag `first_tag + i`. Give models that share a group ranges that do not overlap."""

    group: Any = None
    first_tag: int = 2**63


def tagged_allreduce_hook(state: TaggedHookState, bucket: dist.GradBucket) -> torch.futures.Future[torch.Tensor]:
    """A DDP communication hook that averages gradients, and takes no place in the order of the group's collectives."""
    with tagged(state.first_tag + bucket.index(), state.group):
        work = dist.all_reduce(bucket.buffer(), dist.ReduceOp.AVG, state.group, async_op=True)
    return work.get_future().then(lambda done: done.value()[0])
