"""Trains on 3 ranks, of which one is killed. The others shrink, and then form a group with a fresh process."""
import os
import signal
import subprocess
import sys
import tempfile

import torch
import torch.distributed as dist
import tutti_torch


def train(model, group, steps):
    parallel = torch.nn.parallel.DistributedDataParallel(model, process_group=group)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(steps):
        optimizer.zero_grad()
        parallel(torch.randn(8, 4)).square().mean().backward()
        optimizer.step()


def work(folder, rank):
    model = torch.nn.Linear(4, 4)
    if rank < 3:
        dist.init_process_group("tutti", f"file://{folder}/first", rank=rank, world_size=3)
        train(model, None, 2)
        if rank == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        try:
            train(model, None, 2)
            sys.exit("the death went unnoticed")
        except RuntimeError:
            assert (lost := tutti_torch.failed_ranks()) == [1], lost
        dist.shrink_group(lost)
        assert (dist.get_rank(), dist.get_world_size()) == (rank // 2, 2)
        train(model, None, 2)
        train(model, dist.new_group([0, 1]), 1)
    rank = 1 if rank == 3 else rank
    group = tutti_torch.new_process_group(dist.FileStore(f"{folder}/second", 3), rank, 3)
    if not dist.is_initialized():  # DDP's logger asks for a default group
        dist.init_process_group("tutti", store=dist.HashStore(), rank=0, world_size=1)
    train(model, group, 2)
    dist.all_gather(weights := [torch.empty(4, 4) for _ in range(3)], model.weight.detach(), group)
    assert all(torch.equal(each, weights[0]) for each in weights)
    print(f"rank {rank} passed\n", end="", flush=True)


if __name__ == "__main__" and sys.argv[1:]:
    work(sys.argv[1], int(sys.argv[2]))
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        ranks = [subprocess.Popen([sys.executable, __file__, name, str(rank)]) for rank in range(4)]
        try:
            assert [rank.wait(200) for rank in ranks] == [0, -signal.SIGKILL, 0, 0]
        finally:
            for rank in ranks:
                rank.kill()
