import json
import os
import unittest

from support import BIN, TUTTI_RUN, main, run, scratch_folder

PERFTEST = BIN / "ucc_perftest"
EVEN = "allgather allreduce alltoall bcast gather reduce reduce_scatter scatter".split()
UNEVEN = "allgatherv alltoallv gatherv reduce_scatterv scatterv".split()


def perftest(*options, ranks=3, **keywords):
    return run(TUTTI_RUN, "-n", ranks, PERFTEST, "-n", 4, "-w", 1, *options, **keywords)


class Collectives(unittest.TestCase):
    def passes(self, *options, ranks=3):
        with self.subTest(options):
            report = json.loads(perftest("-b", 0, "-e", 10000, "-f", 100, "--json", *options, ranks=ranks).stdout)
            self.assertTrue(report["correct"])
            self.assertTrue(report["results"])

    def test_every_collective(self):
        for name in EVEN + UNEVEN:
            uneven = ["--gen", "uneven"] if name in UNEVEN else []
            self.passes("-c", name, "-S", 1, *uneven)
            self.passes("-c", name, "-i", "-p", "-r", 2, "-N", 2, "-d", "int16", *uneven)
        for name in "barrier", "fanin", "fanout":
            self.passes("-c", name, "-r", 1)

    def test_scans(self):
        for name in "scan", "exscan":
            self.passes("-c", name, "-o", "avg")
            self.passes("-c", name, "-i", "-o", "max", "-d", "int16")

    def test_every_operation_and_kind_of_number(self):
        for op in "sum prod min max avg land lor lxor band bor bxor".split():
            self.passes("-o", op, "-d", "uint128" if op == "sum" else "int8")
        for datatype in "float16 bfloat16 float64 float128 float32_complex float128_complex".split():
            self.passes("-o", "avg", "-d", datatype)
            self.passes("-o", "prod", "-d", datatype, ranks=2)
        self.passes("-o", "min", "-d", "bfloat16", ranks=7)

    def test_engines_and_mappings(self):
        self.passes("-T")
        self.passes("-T", "-p")
        self.passes("-M", "local")
        self.passes("-M", "global", "-c", "alltoall")


class Interface(unittest.TestCase):
    def test_the_table_and_the_json_agree(self):
        path = scratch_folder(self) / "a b.json"
        lines = perftest("--gen", "exp:min=512@max=2K", "-F", "-d", "Float64", f"--json={path}").stdout.splitlines()
        rows = [line.split() for line in lines]
        self.assertIn("Count Size Time, us Bus Bandwidth, GB/s".split(), rows)
        self.assertIn("avg min max avg max min".split(), rows)
        table = [[float(word) for word in row] for row in rows if row and row[0].isdigit()]
        self.assertEqual([row[:2] for row in table], [[512, 4096], [1024, 8192], [2048, 16384]])
        for row, result in zip(table, json.loads(path.read_text())["results"], strict=True):
            time = result["time_us"]
            self.assertTrue(0 < time["min"] <= time["avg"] <= time["max"])
            self.assertAlmostEqual(row[2], time["avg"], delta=0.011)
            self.assertAlmostEqual(result["bus_bandwidth_gbs"]["avg"] * time["avg"] * 1000 / row[1], 4 / 3, delta=0.01)

    def test_counts_from_a_file(self):
        path = scratch_folder(self) / "counts"
        options = ["-c", "alltoallv", "--json", "--gen", f"file:name={path}@nrep=2"]
        path.write_bytes(b"\xef\xbb\xbf# two calls\r\n0 8, 1K 0\r\n\r\n1 1 1 1")
        results = json.loads(perftest(*options, ranks=2).stdout)["results"]
        self.assertEqual([(row["count"], row["iterations"], row["correct"]) for row in results],
                         [(258, 2, True), (1, 2, True)])
        self.assertIn("counts:2: in place", perftest(*options, "-i", ranks=2, status=2).stderr)
        self.assertIn("counts:2: there are 4 counts, and 3 ranks need 9", perftest(*options, status=2).stderr)

    def test_runs_alone_with_its_defaults(self):
        result = json.loads(run(PERFTEST, "--json").stdout)["results"]
        self.assertEqual([(row["count"], row["bytes"], row["iterations"]) for row in result], [(128, 512, 1000)])

    def test_has_its_own_prefix(self):
        self.assertIn("nonsense", run(PERFTEST, env={"PERFTEST_UCC_TLS": "nonsense"}, status=1).stdout)

    def test_help_is_printed_once(self):
        self.assertEqual(perftest("--help").stdout.count("Usage:"), 1)

    def test_mistakes_are_named_once(self):
        for options, cause in [(["-c", "alreduce"], "there are allreduce,"), (["-r", 3], "from 0 to 2"),
                               (["-b", "-1"], "'-1'"), (["-e", "99999999999G"], "'99999999999G'"),
                               (["-b", 9, "-e", 8], "above the last"), (["-f", 1], "-f takes"), (["-m", "x"], "host"),
                               (["-p", "-S", 1], "-p and -S"), (["--gen", "uneven"], "needs a v collective")]:
            self.assertEqual(perftest(*options, status=2).stderr.count(cause), 1, options)

    def test_a_refusal_is_a_failure(self):
        self.assertIn("ucc_collective_init failed", perftest("-o", "band", status=1).stderr)

    def test_a_full_disk_is_a_failure(self):
        self.assertIn("cannot write", run(PERFTEST, "--json=/dev/full", status=1).stderr)


class Checks(unittest.TestCase):
    def test_one_wrong_bit_is_found(self):
        for name in "allreduce", "bcast", "alltoall":
            result = perftest("-c", name, "-b", 1, "-e", 10000, "-f", 5000, "--json", status=1,
                              env={"LD_PRELOAD": os.environ["SPOILER"]})
            self.assertIn(f"rank 1: wrong result in call 2 of {name} with count 5000, at element 4999", result.stderr)
            self.assertEqual([row["correct"] for row in json.loads(result.stdout)["results"]], [True, False])


if __name__ == "__main__":
    main()
