"""Tutti for PyTorch. init_process_group("tutti") needs no import; this module has what other backends lack."""

import contextlib
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist

from . import _plugin

__all__ = ["TaggedHookState", "tagged", "tagged_allreduce_hook"]

_plugin.register()  # for those who have turned off PyTorch's loading of entry points


@contextlib.contextmanager
def tagged(tag: int, group: Any = None) -> Iterator[None]:
    """Gives a 64-bit tag to the operations that this thread starts on `group` within the block.

    They match those with the same tag on the other ranks, in whatever order and on whatever threads the ranks start
    them. Operations with equal tags match in the order in which they are started.
    """
    tag = operator.index(tag)
    if not 0 <= tag < 2**64:
        raise ValueError(f"tutti: the tag {tag} is not between 0 and 2**64 - 1")
    group = dist.group.WORLD if group is None else group
    backend = _plugin.backend_of(group) if isinstance(group, dist.ProcessGroup) else None
    if backend is None:
        raise ValueError("tutti: tags need a group that this rank belongs to and whose backend is tutti")
    outer = backend.exchange_tag(tag)
    try:
        yield
    finally:
        backend.exchange_tag(outer)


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
