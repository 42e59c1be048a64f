"""What PyTorch calls. Every `import torch` runs register(), so the extension is loaded only when a group is made."""

import atexit
import copy
import functools
import importlib
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

DEVICES = ["cpu", "cuda"]
REINSTALL = "install it again, with pip's --force-reinstall --no-cache-dir"


@functools.cache
def register() -> None:
    if not dist.is_available():
        return
    from . import _gloo_only, _replace

    dist.Backend.register_backend("tutti", create, extended_api=True, devices=DEVICES)
    _gloo_only.open_to_tutti()
    _replace.read_setting()


def check_version() -> None:
    record = Path(__file__).with_name("torch_version.txt")
    if not record.exists():
        raise ImportError(f"tutti was built where there was no PyTorch: {REINSTALL}")
    built_for = record.read_text()
    if built_for.partition("+")[0] != torch.__version__.partition("+")[0]:
        raise ImportError(f"tutti was built for PyTorch {built_for}, and this is {torch.__version__}: {REINSTALL}")


@functools.cache
def extension() -> Any:
    from . import _callbacks

    check_version()
    module = importlib.import_module("._backend", __package__)
    atexit.register(module.stop_threads)
    _callbacks.pass_tags_on(module)
    return module


def is_ours(backend: object) -> bool:
    return bool(extension.cache_info().currsize) and isinstance(backend, extension().Backend)


def backends_of(group: Any) -> list[Any]:
    """Those of all its devices. A backend by itself also serves as a group."""
    if not isinstance(group, dist.ProcessGroup):
        return [group]
    # They are wrapped under TORCH_DISTRIBUTED_DEBUG=DETAIL.
    return [getattr(each, "wrapped_pg", each) for each in map(group._get_backend, group._device_types)]


def backend_of(group: Any) -> Any:
    """The group's Tutti backend, or None."""
    return next(filter(is_ours, backends_of(dist.group.WORLD if group is None else group)), None)


def make(
    store: Any,
    rank: int,
    size: int,
    timeout: timedelta,
    options: object = None,
    *,
    name: str = "",
    global_ranks: Sequence[int] = (),
    is_to_be_reconfigured: bool = False,
) -> Any:
    """With `global_ranks` it is a subgroup of the default group."""
    own = copy.copy(options) if isinstance(options, extension().Options) else extension().Options()
    own.group_name, own.global_ranks_in_group = name, list(global_ranks)
    world = backend_of(None) if global_ranks else None
    return extension().create(store, rank, size, timeout, own, world, is_to_be_reconfigured)


def create(group: Any, options: object) -> Any:
    return make(
        group.store,
        group.group_rank,
        group.group_size,
        group.timeout,
        options,
        name=group.group_id,
        global_ranks=group.global_ranks_in_group,
        is_to_be_reconfigured=getattr(group, "enable_reconfigure", False),
    )
