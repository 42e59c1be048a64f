"""torchrun --nproc-per-node N torch_job.py, with the backend installed: CUDA tensors, DDP, and a rank that dies."""

import copy
import os
import time

import torch
import torch.distributed as dist
from torch import nn

torch.cuda.init()
dist.init_process_group("tutti")
rank, size = dist.get_rank(), dist.get_world_size()


def check_operations():
    total = size * (size + 1) // 2
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.zeros(1 << 20, device="cuda")
        torch.cuda._sleep(50_000_000)
        dist.all_reduce(tensor.add_(rank + 1))
        assert (tensor == total).all()
        tensor.fill_(rank + 1)
        dist.all_reduce(tensor[::2], async_op=True).wait()
        assert (tensor[::2] == total).all() and (tensor[1::2] == rank + 1).all()
    parts = [torch.empty(50_000, device="cuda", dtype=torch.bfloat16) for _ in range(size)]
    dist.all_gather(parts, torch.full_like(parts[0], rank))
    assert all((part == sender).all() for sender, part in enumerate(parts))
    dist.all_to_all(parts, [torch.full_like(parts[0], rank * size + reader) for reader in range(size)])
    assert all((part == sender * size + rank).all() for sender, part in enumerate(parts))
    dist.barrier()


def check_ddp():
    torch.manual_seed(0)
    alone = nn.Sequential(nn.Linear(256, 1024), nn.GELU(), nn.Linear(1024, 256)).cuda()
    shared = nn.parallel.DistributedDataParallel(copy.deepcopy(alone), bucket_cap_mb=0.5)
    for _ in range(20):
        batch = torch.randn(16 * size, 256).cuda()
        for model, rows in ((alone, batch), (shared, batch.chunk(size)[rank])):
            nn.functional.mse_loss(model(rows), rows).backward()
            torch.optim.SGD(model.parameters(), lr=1).step()
            model.zero_grad()
    torch.testing.assert_close(list(shared.parameters()), list(alone.parameters()))


def check_death():
    tensor = torch.ones(1 << 22, device="cuda")
    dist.all_reduce(tensor)
    if rank == size - 1:
        dist.all_reduce(tensor, async_op=True)
        os._exit(0)
    start = time.monotonic()
    try:
        for _ in range(2):
            dist.all_reduce(tensor)
    except dist.DistBackendError:
        assert time.monotonic() - start < 5 and tensor.fill_(1).sum() == tensor.numel()
    else:
        raise AssertionError("the dead rank was not missed")


check_operations()
check_ddp()
print(f"rank {rank}: the operations are right, and DDP matches one process", flush=True)
check_death()
print(f"rank {rank}: a death is an error", flush=True)
