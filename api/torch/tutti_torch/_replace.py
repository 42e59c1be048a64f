"""TORCH_TUTTI_REPLACE=gloo. PyTorch has no hook for that, so a stand-in takes the place of its class for Gloo."""

import contextvars
import functools
import inspect
import os
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

from . import _gloo_only, _plugin

# The class is not told which group it is for. Knowing that, a subgroup can share the default group's connections.
_group: contextvars.ContextVar[tuple[str, Sequence[int]]] = contextvars.ContextVar("group", default=("", ()))


def read_setting() -> None:
    value = os.environ.get("TORCH_TUTTI_REPLACE", "").strip().lower()
    if value not in ("", "gloo"):
        raise ValueError(f"tutti: TORCH_TUTTI_REPLACE is {value!r}, and only 'gloo' can be replaced")
    if value:
        _plugin.check_version()
        replace_gloo()


def refuse(cause: str) -> RuntimeError:
    return RuntimeError(f"tutti: TORCH_TUTTI_REPLACE=gloo cannot work with PyTorch {torch.__version__}: {cause}")


def stand_in_for(gloo: Any) -> type:
    class LikeGloo(type):
        def __instancecheck__(cls, instance: object) -> bool:
            return _plugin.is_ours(instance) or isinstance(instance, gloo)

        def __getattr__(cls, name: str) -> Any:
            return getattr(gloo, name)

        def __call__(cls, store: Any, rank: int, size: int, timeout: Any = None, **more: Any) -> Any:
            timeout = more.get("options", dist.default_pg_timeout if timeout is None else timeout)
            timeout = timeout if isinstance(timeout, timedelta) else timeout._timeout
            name, ranks = _group.get()
            later = more.get("enable_reconfigure", False)
            return _plugin.make(store, rank, size, timeout, name=name, global_ranks=ranks, is_to_be_reconfigured=later)

    return LikeGloo("ProcessGroupGloo", (), {})


def replace_gloo() -> None:
    gloo, helper = getattr(c10d, "ProcessGroupGloo", None), getattr(c10d, "_new_process_group_helper", None)
    if gloo is None:
        raise refuse("it was built without Gloo, and so refuses such groups")
    if helper is None or not {"group_name", "global_ranks_in_group"} <= inspect.signature(helper).parameters.keys():
        raise refuse("it makes its groups in a way that is not known")
    if getattr(c10d, "_use_torchcomms_enabled", bool)():
        raise refuse("torchcomms makes its groups")

    @functools.wraps(helper)
    def new_group(*positional: Any, **named: Any) -> Any:
        given = inspect.signature(helper).bind(*positional, **named).arguments
        outer = _group.set((given["group_name"], given["global_ranks_in_group"]))
        try:
            group, store = helper(*positional, **named)
        finally:
            _group.reset(outer)
        if any(isinstance(backend, gloo) for backend in _plugin.backends_of(group)):
            raise refuse("it has made a group with Gloo all the same")
        _gloo_only.label_as_custom(group)
        return group, store

    dist.ProcessGroupGloo = c10d.ProcessGroupGloo = stand_in_for(gloo)
    c10d._new_process_group_helper = new_group
    if hasattr(c10d, "_create_gloo_process_group"):  # from 2.16 on, the label can be right from the start
        devices = dist.Backend.backend_capability["gloo"]
        dist.Backend.register_backend("gloo", c10d._create_gloo_process_group, extended_api=True, devices=devices)
