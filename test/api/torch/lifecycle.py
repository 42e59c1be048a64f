"""Tests that replace the default group, and so come last in a job."""
import runpy
import time
from datetime import timedelta
from pathlib import Path

import torch.distributed as dist
from behaviour import RANK, TOTAL, Case, mine, thread_names


class Again(Case):
    def test_destroy_finishes_pending_work_and_ends_the_progress_thread(self):
        for _ in range(3):
            time.sleep(0.05 * RANK)
            work = dist.all_reduce(tensor := mine(1 << 20), async_op=True)
            world = dist.group.WORLD
            dist.destroy_process_group()
            self.holds(tensor, TOTAL)
            self.assertTrue(work.is_completed())
            self.assertRaisesRegex(dist.DistBackendError, "destroyed", world.barrier)
            deadline = time.monotonic() + 10
            while "tutti-progress" in thread_names():
                self.assertLess(time.monotonic(), deadline)
                time.sleep(0.01)
            dist.init_process_group("tutti")

    def test_a_subgroup_of_another_backend_and_a_rank_that_never_joins(self):
        dist.destroy_process_group()
        dist.init_process_group("gloo")
        self.works(dist.new_group(backend="tutti"))
        if RANK == 0:
            with self.assertRaisesRegex(dist.DistStoreError, "waiting for rank 1"):
                dist.new_group(backend="tutti", timeout=timedelta(seconds=0.2))
        dist.barrier()
        dist.destroy_process_group()
        dist.init_process_group("cpu:tutti")
        self.works()


class Manual(Case):
    def test_the_example_learns(self):
        dist.destroy_process_group()
        losses = runpy.run_path(str(Path(__file__).parents[3] / "docs/examples/train.py"))["train"]()
        self.assertLess(losses[-1], losses[0] / 10)
        dist.init_process_group("tutti")
