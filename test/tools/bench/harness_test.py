"""The benchmarks' harness and scripts. No time is compared with a target here."""
import shutil
import sys
import unittest

from support import BIN, LIB, SOURCE, main, peer, run, scratch_folder

BENCH = SOURCE / "tools/bench"
sys.path.append(str(BENCH))
from harness import Batch, Cell, by_distance, medians  # noqa: E402


class Harness(unittest.TestCase):
    def test_near_and_far_cores_are_kept_apart(self):
        def batches(near, far, far_count):
            return [Batch("bcast", 8, near, 45, 50)] * 5 + [Batch("bcast", 8, 99, 45, 230)] * 9 + [
                Batch("bcast", 8, far, 230, 220)] * far_count

        near = {Cell("bcast", 8, "near"): {"a": 1, "b": 2}}
        self.assertEqual(medians(by_distance({"a": batches(1, 3, 5), "b": batches(2, 4, 5)})),
                         near | {Cell("bcast", 8, "far"): {"a": 3, "b": 4}})
        self.assertEqual(medians(by_distance({"a": batches(1, 3, 5), "b": batches(2, 4, 4)})), near)

    def test_steady_cores_give_one_cell(self):
        batches = [Batch("bcast", 8, time, line, line) for time, line in ((1, 100), (5, 150), (2, 200))]
        self.assertEqual(medians(by_distance({"a": batches})), {Cell("bcast", 8): {"a": 2}})

    def test_the_published_tables_follow_from_their_samples(self):
        published, docs = SOURCE / "docs/performance", scratch_folder(type(self))
        shutil.copytree(published, docs / "performance", ignore=shutil.ignore_patterns("*.md", "*.svg"))
        run(sys.executable, "-B", BENCH / "publish", "--redraw", "--docs", docs)
        for file in (docs / "performance").iterdir():
            self.assertEqual(file.read_text(), (published / file.name).read_text(), file.name)


class Scripts(unittest.TestCase):
    def test_each_compares(self):
        peer("ompi")
        library, little = LIB / "libucc.so.1", ["--collectives", "allreduce", "--bytes", 8]
        for script, arguments, result in [
            ("compare", [library, "--before", library, *little], r"before/ours.*: geomean \d"),
            ("compare", [library, "--tcp", "--peers", "ucc", *little], r"ucc/ours.*: geomean \d"),
            ("publish", [library, "--docs", scratch_folder(type(self)), *little], r"Tutti is \*\*\d"),
            ("teams", [BIN.parent], r"ucc/ours.*: geomean \d"),
            ("views", [BIN.parent, "--bytes", 65536, "--runs", 64], r"best/ours.*: geomean \d"),
            ("memory", [BIN.parent, "--bytes", 4194304, "--collectives", "bcast"], r"ratio.*: geomean \d"),
            ("tags", [BIN.parent, "--only", "latency"], r"beside UCC's untagged: \d"),
        ]:
            with self.subTest(script):
                self.assertRegex(run(BENCH / script, *arguments, "--rounds", 3, timeout=300).stdout, result)


if __name__ == "__main__":
    main()
