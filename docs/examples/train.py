"""Data-parallel training on Tutti:  torchrun --standalone --nproc-per-node 2 train.py"""

import torch
import torch.distributed as dist
from torch import nn


def train() -> list[float]:
    dist.init_process_group("tutti")  # was "gloo"
    model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(8, 64), nn.Tanh(), nn.Linear(64, 1)))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    torch.manual_seed(dist.get_rank())  # each rank sees its own data
    losses = []
    for step in range(100):
        inputs = torch.randn(32, 8)
        loss = nn.functional.mse_loss(model(inputs), inputs.sum(dim=1, keepdim=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

        mean = loss.detach()
        dist.all_reduce(mean, dist.ReduceOp.AVG)
        losses.append(mean.item())
        if dist.get_rank() == 0 and step % 20 == 0:
            print(f"step {step}: loss {mean:.3f}")
    dist.destroy_process_group()
    return losses


if __name__ == "__main__":
    train()
