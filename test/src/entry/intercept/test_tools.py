"""Tools under whole programs: loaded by a setting, preloaded by name, and the profile and timeline stacked."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

PATHS = os.environ
BOTH = {"UCC_PROFILE": "profile", "UCC_TIMELINE": "timeline"}


class InScratch(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)

    def execute(self, command, status=0, **variables):
        environment = {**os.environ, "UCC_CONFIG_FILE": "", "UCX_NET_DEVICES": "lo", **variables}
        result = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=100, check=False
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout

    def play(self, scene, ranks=1, **options):
        launcher = [PATHS["RUN"], "-n", str(ranks)] if ranks > 1 else []
        return self.execute([*launcher, PATHS["WORKLOAD"], scene], **options)

    def profile(self, field="calls"):
        collectives = json.loads((self.folder / "profile.json").read_text())["collectives"]
        return {(name, int(size)): sums[field] for name, sizes in collectives.items() for size, sums in sizes.items()}

    def events(self, phases="Xb"):
        events = json.loads((self.folder / "timeline").read_text())["traceEvents"]
        return [event for event in events if event["ph"] in phases]

    def most_awaited(self):
        found = re.search(r"the others waited ([\d.]+) ms for rank (\d+)", (self.folder / "profile").read_text())
        return int(found[2]), float(found[1])


class Loading(InScratch):
    def test_wrapper_sees_each_call_once_and_none_of_ours(self):
        calls = self.play("two_libraries", LD_PRELOAD=PATHS["WRAPPER"]).split()
        collectives = ["init", "post", "finalize", "init_and_post", "finalize"]
        self.assertEqual(calls, ["init_version", "finalize"] + [f"collective_{name}" for name in collectives])

    def test_listed_tools_run_from_left_to_right_and_load_once(self):
        lines = self.play("two_libraries", UCC_TOOLS="{ECHO}=a=1, {ECHO} = b,".format(**PATHS)).split()
        self.assertEqual(lines, ["post:a=1", "post:b", "stop:a=1", "stop:b"])

    def test_failure_to_load_is_one_clear_error(self):
        for setting, value, part in [
            ("UCC_TOOLS", "./absent.so", "cannot load the tool ./absent.so: "),
            ("UCC_TOOLS", "libm.so.6", "undefined symbol: tutti_tool"),
            ("UCC_TOOLS", PATHS["ECHO"], "the tool echo did not start: Invalid parameter"),
            ("UCC_PROFILE", "absent/profile", "absent/profile: No such file"),
            ("UCC_TIMELINE", ".", "Is a directory"),
            ("UCC_PROFILE", "/dev/null", "must be a regular file"),
        ]:
            (line,) = self.play("two_libraries", status=1, **{setting: value}).splitlines()
            self.assertIn(part, line)

    def test_the_two_tools_cannot_share_a_file(self):
        for timeline in "run", "run.json":
            (line,) = self.play("two_libraries", status=1, UCC_PROFILE="run", UCC_TIMELINE=timeline).splitlines()
            self.assertIn(f"both write the file {timeline}", line)

    def test_a_timeline_is_valid_before_any_collective(self):
        self.play("two_libraries", status=1, UCC_TIMELINE="timeline", UCC_TOOLS="./absent.so")
        self.assertEqual(self.events(), [])

    def test_example_turns_a_hang_into_a_failure_that_the_others_see(self):
        self.play("absent", ranks=2, UCC_TOOLS=PATHS["DEADLINE"] + "=0.05", **BOTH)
        self.assertEqual(self.profile("failed"), {("barrier", 0): 1})
        self.assertEqual([event["args"]["status"] for event in self.events()], [-8])
        self.assertIn("1 reported, so they cannot be compared", (self.folder / "profile").read_text())


class Observers(InScratch):
    def test_stacked_on_all_ranks(self):
        for name in ("profile", "profile.json", "timeline"):
            (self.folder / name).write_text('{"collectives": {"left over": {"1": {"calls": 1}}}}')
        self.play("mixed", ranks=3, UCC_TOOLS=PATHS["DEADLINE"] + "=100", **BOTH)
        self.assertEqual(self.profile(), {("barrier", 0): 9, ("allreduce", 16): 9, ("bcast", 0): 3, ("bcast", 128): 3})
        self.assertEqual(sum(self.profile("bytes").values()), 9 * 12 + 3 * 100)
        self.assertRegex((self.folder / "profile").read_text(), r"Processes: 3\n(.*\n)+allreduce +16 +9 +108 ")
        rank, milliseconds = self.most_awaited()
        self.assertEqual(rank, 1)
        self.assertAlmostEqual(milliseconds, 600, delta=450)

        names = {event["pid"]: event["args"]["name"] for event in self.events("M") if event["name"] == "process_name"}
        self.assertEqual(sorted(names.values()), ["rank 0", "rank 1", "rank 2"])
        self.assertEqual(len(self.events("b")), len(self.events("e")))
        self.assertGreater(len(self.events("b")), 0)
        for pid in names:
            own = Counter((each["name"], each["args"]["bytes"]) for each in self.events() if each["pid"] == pid)
            self.assertEqual(own, {("barrier", 0): 3, ("allreduce", 12): 3, ("bcast", 0): 1, ("bcast", 100): 1})
            slices = [each for each in self.events("X") if each["pid"] == pid]
            for before, after in zip(slices, slices[1:], strict=False):
                self.assertLessEqual(before["ts"] + before["dur"], after["ts"] + 0.001)
        # On a common clock nobody leaves the first allreduce before all have entered it.
        firsts = [next(e for e in self.events("X") if (e["pid"], e["name"]) == (pid, "allreduce")) for pid in names]
        self.assertLess(max(each["ts"] for each in firsts), min(each["ts"] + each["dur"] for each in firsts) + 100)

    def test_bytes_are_the_larger_side(self):
        self.play("blocks", ranks=2, UCC_TIMELINE="timeline")
        found = {}
        for event in sorted(self.events(), key=lambda event: event["pid"]):
            found.setdefault(event["name"], []).append(event["args"]["bytes"])
        plain = {"allgather": [4, 4], "gather": [4, 2], "scatter": [4, 2]}
        self.assertEqual(found, {**plain, "gatherv": [5, 4], "alltoallv": [5, 8], "scatterv": [5, 4]})

    def test_callbacks_on_another_thread(self):
        self.play("threads", ranks=2, UCC_PROGRESS_THREAD="y", **BOTH)
        self.assertEqual((self.profile(), len(self.events())), ({("allreduce", 4): 400}, 400))
        (team,) = json.loads((self.folder / "profile.json").read_text())["teams"].values()
        self.assertEqual((team["calls"], team["reported"], len(team["windows"])), (200, 2, 100))
        self.assertEqual(sum(window["ns"] for window in team["windows"]), self.profile("ns")["allreduce", 4])

    def test_the_files_survive_sigterm(self):
        self.play("terminated", status=-signal.SIGTERM, **BOTH)
        self.assertEqual((self.profile(), len(self.events())), ({("barrier", 0): 1}, 1))

    def test_long_run_with_a_fork(self):
        self.play("many", **BOTH)
        self.assertEqual((self.profile(), len(self.events())), ({("barrier", 0): 20000}, 20000))


class OpenMpi(InScratch):
    SOURCE = """#include <mpi.h>
        #include <unistd.h>
        int main(void) {
            int rank, sum;
            MPI_Request request;
            MPI_Init(0, 0);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            if (rank == 1) usleep(600000);
            MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            for (int i = 0; i < 5; i++) MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
            return MPI_Finalize() || sum != 1;
        }"""

    def test_stacked_under_a_stock_mpi(self):
        ompi = Path(subprocess.check_output([PATHS["PEERS"], "ompi"], text=True).strip()) / "ompi"
        (self.folder / "app.c").write_text(self.SOURCE)
        self.execute([ompi / "bin/mpicc", "app.c", "-o", "app"], OMPI_CC="cc")
        flags = "--allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1 --mca btl self,sm -n 2"
        flags += " --mca coll_ucc_enable 1 --mca coll_ucc_priority 100 -x UCC_PROFILE -x UCC_TIMELINE"
        command = [ompi / "bin/mpirun", *flags.split(), "-x", "LD_PRELOAD=" + PATHS["LIBRARY"], "./app"]
        self.execute(command, **BOTH)
        self.assertEqual(self.profile()["allreduce", 4], 12)
        self.assertEqual(self.most_awaited()[0], 1)
        self.assertEqual(Counter(each["pid"] for each in self.events() if each["name"] == "allreduce"), {1: 6, 2: 6})


if __name__ == "__main__":
    if "OpenMpi" in sys.argv and not shutil.which("micromamba") and os.environ.get("CI") != "true":
        sys.exit(77)
    unittest.main()
