"""A program that knows only Gloo, under TORCH_TUTTI_REPLACE=gloo. It may first load another libucc.so.1."""
import ctypes
import os
from datetime import timedelta

if "TEST_OTHER_UCC" in os.environ:  # as a PyTorch that was built with it does
    other = ctypes.CDLL(os.environ["TEST_OTHER_UCC"], ctypes.RTLD_GLOBAL)
    assert hasattr(other, "ucc_collective_post") and not hasattr(other, "tutti_require_wide_tags")

import torch
import torch.distributed as dist

dist.init_process_group()
rank, size = dist.get_rank(), dist.get_world_size()
store = dist.PrefixStore("own", dist.distributed_c10d._get_default_store())
groups = [dist.group.WORLD, dist.new_group(backend="gloo"), dist.new_group(backend="cpu:gloo")]
backends = [group._get_backend(torch.device("cpu")) for group in groups]
for backend in [*backends, dist.ProcessGroupGloo(store, rank, size, timedelta(seconds=60))]:
    assert backend.name() == "tutti" and isinstance(backend, dist.ProcessGroupGloo)
    backend.allreduce([tensor := torch.tensor([rank + 1])]).wait()
    assert tensor == size * (size + 1) // 2
dist.monitored_barrier(groups[1])
for group in groups:
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2), process_group=group)
    model(torch.ones(2)).sum().backward()
threads = [open(f"/proc/self/task/{task}/comm").read() for task in os.listdir("/proc/self/task")]
assert threads.count("tutti-progress\n") == 2 and not any("gloo" in name for name in threads), threads
print(f"rank {rank} passed\n", end="", flush=True)
