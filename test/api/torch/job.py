"""What torchrun starts: job.py MODULE[.CLASS]... runs those tests on every rank. Nothing here imports tutti first."""
import faulthandler
import sys
import unittest
import warnings
from datetime import timedelta

import torch.distributed as dist

faulthandler.enable()
faulthandler.dump_traceback_later(240, exit=True)
warnings.simplefilter("ignore", FutureWarning)
dist.init_process_group("tutti", timeout=timedelta(seconds=120))
# One by one, so that no Gloo group exists before a restart: Gloo would then find its old keys in the store.
for name in sys.argv[1:]:
    tests = unittest.defaultTestLoader.loadTestsFromName(name)
    result = unittest.TextTestRunner(failfast=True, warnings="ignore").run(tests)
    if not result.wasSuccessful() or not result.testsRun:
        sys.exit(1)  # the ranks are out of step
print(f"rank {dist.get_rank()} passed\n", end="", flush=True)
if dist.get_rank() == 0:  # the others exit without it, as many programs do
    dist.destroy_process_group()
