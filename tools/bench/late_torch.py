"""Under torchrun, for `waiting`: the share of a core that rank 0 uses while the others are SECONDS late."""
import sys
import time

import torch
import torch.distributed as dist


def meet(way: str) -> None:
    one = torch.ones(2)
    work = dist.all_reduce(one, async_op=way != "blocking")
    if work is not None:
        (work.get_future() if way == "future" else work).wait()
    assert one.tolist() == [dist.get_world_size()] * 2


def main() -> None:
    way, seconds = sys.argv[1], int(sys.argv[2])
    dist.init_process_group("tutti")
    meet(way)
    start, used = time.monotonic(), time.process_time()
    time.sleep(seconds if dist.get_rank() else 0)
    meet(way)
    if dist.get_rank() == 0:
        print(f"late {seconds} {100 * (time.process_time() - used) / (time.monotonic() - start):.4f} 0 0")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
