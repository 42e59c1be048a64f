"""Each failure raises an exception that names the rank, and spares the other groups."""
import os
import signal
from datetime import timedelta

import torch.distributed as dist
from behaviour import RANK, SIZE, Case, mine


class Errors(Case):
    def test_shape_mismatch(self):
        for short, long in ((4, 5), (4, 1 << 20), (1 << 20, (1 << 20) + 1)):
            with self.assertRaisesRegex(dist.DistBackendError, r"(?=.*rank 1\b).* disagree on"):
                dist.all_reduce(mine(long if RANK == 1 else short), group=dist.new_group())
        self.works()

    def test_timeout_reaches_waits_and_futures(self):
        group = dist.new_group([0, SIZE - 1], timeout=timedelta(seconds=0.2))
        if RANK == 0:
            work = dist.all_reduce(mine(), group=group, async_op=True)
            message = rf"timed out .* waiting for rank 1 .*global ranks \[0, {SIZE - 1}\]"
            self.assertRaisesRegex(RuntimeError, message, work.get_future().wait)
            self.assertRaisesRegex(dist.DistBackendError, message, work.wait)
        self.works()


class Death(Case):
    def test_the_last_rank_dies_in_the_first_attempt(self):
        first_attempt = os.environ["TORCHELASTIC_RESTART_COUNT"] == "0"
        if first_attempt:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)  # or torchrun would end the others before they notice
        self.works()
        if not first_attempt:
            return
        if RANK == SIZE - 1:
            os.kill(os.getpid(), signal.SIGKILL)
        self.assertRaisesRegex(dist.DistBackendError, f"rank {SIZE - 1} on host .* has died", self.works)
        print(f"rank {RANK} saw the death\n", end="", flush=True)
        os._exit(1)
