"""torchrun --nproc-per-node N torch_job.py, with the backend installed: CUDA tensors, DDP, and a rank that dies.

Run it also with TORCH_TUTTI_ENQUEUE=1, and with TEST_NCCL=1.
"""

import copy
import os
import time

import torch
import torch.distributed as dist
import tutti_torch
from torch import nn

HAS_GPU_EACH = "TEST_NCCL" in os.environ
EXPECTED_PATH = "nccl" if HAS_GPU_EACH else "mailbox" if os.environ.get("TORCH_TUTTI_ENQUEUE") else "direct"
if HAS_GPU_EACH:  # as far as NCCL can tell
    os.environ.update(NCCL_HOSTID=f"host{os.environ['RANK']}", NCCL_SOCKET_IFNAME="lo")
torch.cuda.init()
dist.init_process_group("tutti", device_id=torch.device("cuda:0") if HAS_GPU_EACH else None)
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


def check_paths():
    """A new tensor each time, waited for by the stream and by the host in turn."""
    before, kept = tutti_torch.device_counts(), []
    for by_stream in (True, False, True):
        kept.append(tensor := torch.ones(1 << 23, device="cuda"))
        dist.all_reduce(tensor) if by_stream else dist.all_reduce(tensor, async_op=True).get_future().wait()
        assert (tensor == size).all()
    dist.barrier()
    after = tutti_torch.device_counts()
    taken = {path: after[path] - before[path] for path in after if after[path] != before[path]}
    assert taken == {EXPECTED_PATH: 3}, taken


def check_graphs():
    tensor, gathered = torch.zeros(1000, device="cuda"), torch.zeros(size, 70000, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        dist.all_reduce(tensor.add_(rank + 1))
        work = dist.all_gather(list(gathered), tensor[:1].expand(70000) + rank, async_op=True)
        dist.all_reduce(tensor[::2], dist.ReduceOp.MAX)
        work.wait()
    for replay in range(3):
        tensor.fill_(replay)
        graph.replay()
        total = size * replay + size * (size + 1) // 2
        assert (tensor == total).all() and (gathered.t() == total + torch.arange(size, device="cuda")).all()
    return graph


def check_an_unrelated_capture():
    tensor, other, graph = torch.ones(1 << 23, device="cuda"), torch.zeros(8, device="cuda"), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    time.sleep(0.3 * bool(rank))
    work = dist.all_reduce(tensor, async_op=True)
    if rank == 0:
        with torch.cuda.stream(torch.cuda.Stream()):
            graph.capture_begin()
            other += 1
            time.sleep(0.6)
            graph.capture_end()
        graph.replay()
        assert (other == 1).all()
    assert work.wait() and (tensor == size).all()


def check_the_barrier_waits_for_streams():
    torch.cuda.synchronize()
    dist.barrier()
    start = time.monotonic()
    torch.cuda._sleep(10**9 * bool(rank))
    dist.barrier()
    assert time.monotonic() - start > 0.2


def check_freed_memory_comes_back():
    def used():
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        dist.barrier()
        free, total = torch.cuda.mem_get_info()
        dist.barrier()
        return total - free

    before = used()
    dist.all_reduce(torch.ones(1 << 29, device="cuda"))
    used()
    time.sleep(1.6)
    assert used() - before < 1 << 30


def check_messages():
    pair = [dist.irecv(room := torch.zeros(9, device="cuda"), rank), dist.isend(torch.ones(8, device="cuda"), rank)]
    sent = dist.isend(torch.ones(1 << 20, device="cuda"), (rank + 1) % size, tag=1)
    dist.recv(larger := torch.zeros(1 << 21, device="cuda"), (rank - 1) % size, tag=1)
    assert all(work.wait() for work in [*pair, sent]) and room.sum() == 8 and larger.sum() == 1 << 20


def check_death(graph):
    tensor = torch.ones(1 << 22, device="cuda")
    dist.all_reduce(tensor)
    torch.cuda.synchronize()
    if rank == size - 1:
        time.sleep(0.2)
        os._exit(0)
    start = time.monotonic()
    try:
        for _ in range(3):
            graph.replay() if rank == 0 else dist.all_reduce(tensor)
            torch.cuda.synchronize()
        dist.barrier()
    except dist.DistBackendError:
        torch.cuda.synchronize()
        assert time.monotonic() - start < 5 and tensor.fill_(1).sum() == tensor.numel()
    else:
        raise AssertionError("the dead rank was not missed")


for count in (50_000, 1 << 21):
    check_operations(count)
    if EXPECTED_PATH == "direct":
        check_the_host_goes_on(count)
check_tags_in_any_order()
check_ddp()
check_paths()
check_messages()
check_an_unrelated_capture()
check_the_barrier_waits_for_streams()
check_freed_memory_comes_back()
replayable = check_graphs()
print(f"rank {rank}: the operations are right, and DDP matches one process", flush=True)
check_death(replayable)
print(f"rank {rank}: a death is an error, and leaves the GPU idle", flush=True)
