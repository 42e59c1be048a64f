"""torchrun --nproc-per-node 2 beside_gloo_cuda.py: each round fills a CUDA tensor and allreduces it, on one GPU."""

import statistics
import time
from functools import partial

import harness
import torch
import torch.distributed as dist

REPEATS = 5


def microseconds(tensor: torch.Tensor, group: dist.ProcessGroup | None, rounds: int) -> list[float]:
    dist.barrier()
    start = time.perf_counter()
    for number in range(rounds):
        tensor.fill_(number)
        dist.all_reduce(tensor, group=group)
        torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    if not bool((tensor == (rounds - 1) * dist.get_world_size()).all()):
        raise SystemExit("the sum is wrong")
    return [seconds / rounds * 1e6]


def main() -> None:
    torch.cuda.init()
    dist.init_process_group("tutti")
    gloo = dist.new_group(backend="gloo")
    for size, rounds in ((4 << 10, 200), (1 << 20, 100), (64 << 20, 15)):
        tensor = torch.empty(size // 4, device="cuda")
        backends = {group: partial(microseconds, tensor, group, rounds) for group in (None, gloo)}
        ours, theirs = map(statistics.median, harness.interleave(backends, REPEATS).values())
        if dist.get_rank() == 0:
            print(f"{size:9} bytes: Tutti {ours:7.0f} us, Gloo {theirs:7.0f} us, {theirs / ours:.1f} x")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
