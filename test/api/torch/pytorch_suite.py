"""PyTorch's own distributed tests, from the installed package, with Tutti in Gloo's place.

pytorch_suite.py [PATTERN] fails if a test fails here that passes on Gloo. It needs expecttest.
"""
import copy
import io
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor

PARTS = 4  # the tests sleep most of their time
CHECKS_OF_THE_NAME = {"test_ddp_logging_data_cpu"}


def run_part(pattern, part):
    from torch.testing._internal.distributed import distributed_test as suite

    class Tests(suite.TestDistBackend, suite.DistributedTest._DistTestBase):
        def setUp(self):
            super().setUp()
            self._start_processes(multiprocessing.get_context("fork").Process)

    def events_named_for_gloo(name, *more, find_events=suite.get_profiling_event, **named):
        events = [copy.copy(event) for event in find_events(name.replace("gloo", "tutti"), *more, **named)]
        for event in events:
            event.name = event.name.replace("tutti", "gloo")
        return events

    if os.environ["TORCH_TUTTI_REPLACE"]:
        suite.get_profiling_event = events_named_for_gloo
    names = [name for name in unittest.defaultTestLoader.getTestCaseNames(Tests) if re.search(pattern, name)]
    for name in names[part::PARTS]:
        result = unittest.TextTestRunner(io.StringIO()).run(unittest.TestSuite([Tests(name)]))
        for _, trace in result.errors + result.failures:
            print(name, trace[-1500:], file=sys.stderr)
        outcome = "skipped" if result.skipped else "passed" if result.wasSuccessful() else "failed"
        print("outcome", name, outcome, flush=True)


def outcomes(pattern, replaced):
    def of_part(part):
        with tempfile.TemporaryDirectory() as folder:
            settings = {"BACKEND": "gloo", "WORLD_SIZE": "3", "TEMP_DIR": folder, "TORCH_TUTTI_REPLACE": replaced,
                        "UCC_PORT_HOST": "localhost"}
            return subprocess.run([sys.executable, __file__, pattern, str(part)], env=os.environ | settings,
                                  stdout=subprocess.PIPE, text=True, check=True).stdout

    with ThreadPoolExecutor(PARTS) as pool:
        return dict(re.findall(r"^outcome (\w+) (\w+)$", "".join(pool.map(of_part, range(PARTS))), re.M))


def compare(pattern=""):
    ours = outcomes(pattern, "gloo")
    failed = [name for name, outcome in ours.items() if outcome == "failed" and name not in CHECKS_OF_THE_NAME]
    gloo = outcomes(f"^({'|'.join(failed)})$", "") if failed else {}
    worse = [name for name in failed if gloo[name] == "passed"]
    counts = {outcome: list(ours.values()).count(outcome) for outcome in ("passed", "skipped", "failed")}
    print(counts, "; failed on Gloo too:", sorted(set(failed) - set(worse)), "; failed only here:", worse)
    return bool(worse or not counts["passed"])


if __name__ == "__main__":
    sys.exit(run_part(sys.argv[1], int(sys.argv[2])) if len(sys.argv) == 3 else compare(*sys.argv[1:]))
