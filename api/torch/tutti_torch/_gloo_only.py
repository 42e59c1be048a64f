"""Where PyTorch thinks only of its own backends. For groups that are not Tutti's all stays as it is."""

import functools
from datetime import timedelta
from typing import Any

import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

from . import _plugin


def label_as_custom(group: Any) -> None:
    """DDP's logger takes the backend of a group that is labelled Gloo for a ProcessGroupGloo, and crashes."""
    if not isinstance(group, dist.ProcessGroup) or group.name() != "gloo" or _plugin.backend_of(group) is None:
        return
    for device in group._device_types:
        group._register_backend(device, dist.ProcessGroup.BackendType.CUSTOM, group._get_backend(device))
    group._set_default_backend(dist.ProcessGroup.BackendType.CUSTOM)


def open_to_tutti() -> None:
    if hasattr(c10d, "_create_shrunk_process_group"):
        label_shrunk_groups()
    if not hasattr(c10d, "set_timeout"):  # before 2.16
        open_barrier_and_timeout()


def label_shrunk_groups() -> None:
    their_create = c10d._create_shrunk_process_group

    @functools.wraps(their_create)
    def create(*positional: Any, **named: Any) -> Any:
        label_as_custom(group := their_create(*positional, **named))
        return group

    c10d._create_shrunk_process_group = create


def open_barrier_and_timeout() -> None:
    their_barrier, their_set_timeout = c10d.monitored_barrier, c10d._set_pg_timeout

    @functools.wraps(their_barrier)
    def monitored_barrier(group: Any = None, timeout: Any = None, wait_all_ranks: bool = False) -> Any:
        if _plugin.backend_of(group) is None or dist.get_backend(group) == dist.Backend.GLOO:
            return their_barrier(group, timeout, wait_all_ranks)
        timeout = timedelta(seconds=timeout) if isinstance(timeout, float) else timeout
        timeout = dist.default_pg_timeout if timeout is None else timeout
        return (group or dist.group.WORLD).monitored_barrier(timeout, wait_all_ranks=wait_all_ranks)

    @functools.wraps(their_set_timeout)
    def set_timeout(timeout: timedelta, group: Any = None) -> None:
        backends = _plugin.backends_of(group or dist.group.WORLD)
        for backend in filter(_plugin.is_ours, backends):
            backend.set_timeout(timeout)
        if not all(map(_plugin.is_ours, backends)):
            their_set_timeout(timeout, group)

    dist.monitored_barrier = c10d.monitored_barrier = monitored_barrier
    c10d._set_pg_timeout = set_timeout
