"""torchrun --nproc-per-node N torch_job.py, with the backend installed: CUDA tensors, DDP, and a rank that dies."""

import copy
import os
import time

import torch
import torch.distributed as dist
import tutti_torch
from torch import nn

torch.cuda.init()
dist.init_process_group("tutti")
rank, size = dist.get_rank(), dist.get_world_size()


def check_operations(count):
    total = size * (size + 1) // 2
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.zeros(count, device="cuda")
        torch.cuda._sleep(50_000_000)
        dist.all_reduce(tensor.add_(rank + 1))
        assert (tensor == total).all()
        for async_op in (False, True):
            work = dist.all_reduce(tensor.fill_(rank + 1)[::2], async_op=async_op)
            assert not async_op or work.wait()
            assert (tensor[::2] == total).all() and (tensor[1::2] == rank + 1).all()
    parts = [torch.empty(count, device="cuda", dtype=torch.bfloat16) for _ in range(size)]
    dist.all_gather(parts, torch.full_like(parts[0], rank))
    assert all((part == sender).all() for sender, part in enumerate(parts))
    dist.all_to_all(parts, [torch.full_like(parts[0], rank * size + reader) for reader in range(size)])
    assert all((part == sender * size + rank).all() for sender, part in enumerate(parts))
    dist.reduce_scatter_tensor(tensor, torch.full((size * count,), rank + 1.0, device="cuda"))
    assert (tensor == total).all()
    dist.gather(torch.full_like(parts[0], rank), parts if rank == 0 else None)
    assert rank or all((part == sender).all() for sender, part in enumerate(parts))
    dist.broadcast(tensor.fill_(rank), src=size - 1)
    assert (tensor == size - 1).all()
    sent = dist.isend(torch.full_like(tensor, rank), (rank + 1) % size)
    dist.recv(tensor, (rank - 1) % size)
    assert sent.wait() and (tensor == (rank - 1) % size).all()
    dist.barrier()


def check_the_host_goes_on(count):
    """Rank 0 gets past both forms of a call, which the others start only after it has said so."""
    first, second = torch.ones(2, count, device="cuda")
    torch.cuda.synchronize()
    if rank:
        dist.recv(torch.empty(1), 0)
    work = dist.all_reduce(first, async_op=True)
    dist.all_reduce(second)
    work.wait()
    for other in range(1, size) if rank == 0 else ():
        assert not work.is_completed() or other > 1
        dist.send(torch.empty(1), other)
    torch.cuda.empty_cache()
    assert (first.cpu() == size).all() and (second.cpu() == size).all()


def check_tags_in_any_order():
    tensors = [torch.full((1 << 19,), float(tag), device="cuda") for tag in range(4)]
    works = []
    for tag in range(4) if rank % 2 else reversed(range(4)):
        with tutti_torch.tagged(tag), torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda.current_stream().wait_stream(torch.cuda.default_stream())
            works.append(dist.all_reduce(tensors[tag], async_op=True))
    assert all(work.wait() for work in works)
    assert all((tensor == tag * size).all() for tag, tensor in enumerate(tensors))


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
    torch.cuda.synchronize()
    if rank == size - 1:
        time.sleep(0.2)
        dist.all_reduce(tensor, async_op=True)
        os._exit(0)
    start = time.monotonic()
    try:
        for _ in range(3):
            dist.all_reduce(tensor)
            torch.cuda.synchronize()
    except dist.DistBackendError:
        torch.cuda.synchronize()
        assert time.monotonic() - start < 5 and tensor.fill_(1).sum() == tensor.numel()
    else:
        raise AssertionError("the dead rank was not missed")


for count in (50_000, 1 << 21):
    check_operations(count)
    check_the_host_goes_on(count)
check_tags_in_any_order()
check_ddp()
print(f"rank {rank}: the operations are right, and DDP matches one process", flush=True)
check_death()
print(f"rank {rank}: a death is an error, and leaves the GPU idle", flush=True)
