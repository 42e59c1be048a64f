"""What PyTorch calls. Every `import torch` runs register(), so the extension is loaded only when a group is made."""

import atexit
import functools
import importlib
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

DEVICES = ["cpu", "cuda"]


def register() -> None:
    if dist.is_available():
        dist.Backend.register_backend("tutti", create, extended_api=True, devices=DEVICES)


@functools.cache
def extension() -> Any:
    built_for = Path(__file__).with_name("torch_version.txt").read_text()
    if built_for.partition("+")[0] != torch.__version__.partition("+")[0]:
        raise ImportError(
            f"tutti was built for PyTorch {built_for}, and this is {torch.__version__}: "
            "install it again, with pip's --force-reinstall --no-cache-dir"
        )
    module = importlib.import_module("._backend", __package__)
    atexit.register(module.stop_threads)
    return module


def backend_of(group: Any) -> Any:
    """The group's Tutti backend, or None."""
    for device in group._device_types:
        backend = group._get_backend(device)
        backend = getattr(backend, "wrapped_pg", backend)  # under TORCH_DISTRIBUTED_DEBUG=DETAIL
        if isinstance(backend, extension().Backend):
            return backend
    return None


def create(group: Any, _options: object) -> Any:
    world = backend_of(dist.group.WORLD) if group.global_ranks_in_group else None
    return extension().create(group, world)
