"""Times Tutti beside Gloo through the Python API, and says which targets are met. On an idle machine, run

    torchrun --standalone --nproc-per-node 2 beside_gloo.py [--only collectives|models]

Both backends live in the same processes and take turns. Before each timed call its input is written afresh and the
ranks meet in that backend's barrier. A figure is the median, over the calls, of the slowest rank's time.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import harness
import torch
import torch.distributed as dist
from torch import nn

ROUNDS = 3
SIZES = [8 << 3 * step for step in range(8)] + [64 << 20]
OPERATIONS = ["all_reduce", "all_gather", "reduce_scatter", "broadcast", "all_to_all"]


@dataclass
class Task:
    group: Any
    prepare: Callable[[], object]
    call: Callable[[], object]


def say(text: str) -> None:
    if dist.get_rank() == 0:
        print(text, flush=True)


def report(text: str, met: bool) -> None:
    say(harness.verdict(text, met))


def time_calls(task: Task, calls: int) -> list[float]:
    """The first call is not counted."""
    times = []
    for _ in range(calls + 1):
        task.prepare()
        dist.barrier(task.group)
        start = time.perf_counter()
        task.call()
        times.append(time.perf_counter() - start)
    return times[1:]


def measure(tasks: list[Task], calls: int) -> list[float]:
    """Seconds for each task."""
    times = harness.interleave({index: partial(time_calls, task, calls) for index, task in enumerate(tasks)}, ROUNDS)
    slowest = torch.tensor(list(times.values()), dtype=torch.float64)
    dist.all_reduce(slowest, dist.ReduceOp.MAX)
    return [statistics.median(each) for each in slowest.tolist()]


def collective(name: str, size: int, group: Any) -> tuple[Task, torch.Tensor]:
    """The task and its output. `size` is the bytes of the larger tensor."""
    block = max(1, size // 4 // group.size())
    whole = block * group.size()
    source = torch.zeros(block if name == "all_gather" else whole)
    in_place = name in ("all_reduce", "broadcast")
    output = source if in_place else torch.zeros(block if name == "reduce_scatter" else whole)
    calls: dict[str, Callable[[], object]] = {
        "all_reduce": lambda: dist.all_reduce(source, group=group),
        "all_gather": lambda: dist.all_gather_into_tensor(output, source, group=group),
        "reduce_scatter": lambda: dist.reduce_scatter_tensor(output, source, group=group),
        "broadcast": lambda: dist.broadcast(source, 0, group=group),
        "all_to_all": lambda: dist.all_to_all_single(output, source, group=group),
    }
    return Task(group, lambda: source.fill_(group.rank() + 1), calls[name]), output


def collectives(groups: list[Any]) -> None:
    # PyTorch 2.13 renames two calls, and would time its warning about the old names.
    dist.all_gather_into_tensor = getattr(dist, "all_gather_single", dist.all_gather_into_tensor)
    dist.reduce_scatter_tensor = getattr(dist, "reduce_scatter_single", dist.reduce_scatter_tensor)
    say("Microseconds for Tutti / Gloo, and their ratio\n" + " " * 9 + "".join(f"{name:>28}" for name in OPERATIONS))
    ratios: dict[str, list[float]] = {name: [] for name in OPERATIONS}
    for size in SIZES:
        line = f"{size:>9}"
        for name in OPERATIONS:
            tasks, outputs = zip(*(collective(name, size, group) for group in groups), strict=True)
            ours, gloo = measure(list(tasks), max(2, min(30, (32 << 20) // size)))
            if not torch.equal(*outputs):
                raise SystemExit(f"{name} of {size} bytes differs from Gloo's")
            ratios[name].append(gloo / ours)
            line += f"{f'{ours * 1e6:.1f} / {gloo * 1e6:.0f} = {gloo / ours:.1f} x':>28}"
        say(line)
    everything = [ratio for each in ratios.values() for ratio in each]
    mean = statistics.geometric_mean(everything)
    report(f"geometric mean {mean:.1f} x, at least 20", mean >= 20)
    report(f"worst of all {min(everything):.1f} x, at least 5", min(everything) >= 5)


def ddp_step(group: Any) -> Task:
    """A transformer of 3.2 million parameters, on 32 tokens for each rank."""
    layers = [nn.TransformerEncoderLayer(256, 4, 1024, dropout=0, batch_first=True) for _ in range(4)]
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers), process_group=group)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    tokens = torch.empty(2, 16, 256)

    def step() -> None:
        optimizer.zero_grad()
        model(tokens).square().mean().backward()
        optimizer.step()

    return Task(group, tokens.normal_, step)


def tensor_parallel_token(group: Any) -> Task:
    """One token through 8 feed-forward blocks of width 512, each split by columns and then by rows."""
    from torch.distributed.tensor import parallel

    mesh = dist.DeviceMesh.from_group(group, "cpu")
    plan = {"0": parallel.ColwiseParallel(), "2": parallel.RowwiseParallel()}
    blocks = [nn.Sequential(nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 512)) for _ in range(8)]
    model = nn.Sequential(*(parallel.parallelize_module(block, mesh, plan) for block in blocks))
    token = torch.empty(1, 512)
    return Task(group, token.normal_, torch.no_grad()(lambda: model(token).argmax().item()))


def models(groups: list[Any]) -> None:
    for name, make in (("DDP step", ddp_step), ("tensor-parallel token", tensor_parallel_token)):
        ours, gloo = measure([make(group) for group in groups], 12)
        report(f"{name}: {ours * 1e3:.1f} ms, and {gloo * 1e3:.1f} ms with Gloo", ours < gloo)


def main() -> None:
    parts = {"collectives": collectives, "models": models}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    dist.init_process_group("tutti")
    groups = [dist.group.WORLD, dist.new_group(backend="gloo")]
    for name in [only] if only else parts:
        parts[name](groups)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
