"""What the chosen plans move on large hosts: counted, so the same on any machine."""
import functools
import math
import re
import unittest

import support

EPYC = "package:2 group:4 [numa] l3:3 core:8 pu:1"
XEON = "package:2 [numa] l3:1 core:56 pu:1"
# The last two leave domains partly filled, and the last has so few ranks that its short messages stay flat.
HOSTS = [(EPYC, 192, "by-core"), (EPYC, 192, "by-socket"), (XEON, 112, "by-socket"), (EPYC, 101, "by-core"),
         ("package:2 [numa] l3:2 core:4 pu:1", 13, "by-core")]
SHORT_BYTES = 16 * 1024
# Only the two ends of a block know its length.
ALWAYS_FLAT = {"alltoallv", "gatherv", "scatterv"}
ONE_READER = ALWAYS_FLAT | {"alltoall", "gather", "scatter"}


@functools.cache
def table(*host):
    return support.run(support.BIN / "count_traffic", *host).stdout


def rows(host):
    for line in table(*host).splitlines()[2:]:
        kind, size, algorithm, *cells = (cell.strip() for cell in line[1:-1].split("|"))
        hops, polled, path, *levels = ([float(each) for each in re.findall(r"[\d.]+", cell)] for cell in cells)
        yield {"kind": kind, "bytes": int(size), "algorithm": algorithm, "hops": hops[0], "polled": polled,
               "path": path, "levels": [level for level in levels if level]}


class Traffic(unittest.TestCase):
    def test_long_messages_move_little_more_than_the_least(self):
        for host in HOSTS:
            long_rows = [row for row in rows(host) if row["bytes"] > SHORT_BYTES or row["algorithm"] == "pipeline"]
            self.assertGreaterEqual(len(long_rows), 13)
            for row in long_rows:
                with self.subTest(host=host, row=row):
                    self.assertEqual(row["algorithm"], "flat" if row["kind"] in ONE_READER else "pipeline")
                    self.assertEqual(len(row["levels"]), 3)
                    for ratio, _, _ in row["levels"]:
                        self.assertTrue(1 <= ratio <= 1.25)

    def test_the_members_share_the_work_of_a_long_message(self):
        for host in HOSTS:
            for row in rows(host):
                if row["bytes"] == 64 * 1024 * host[1]:
                    self.assertLessEqual(row["path"][0], 3.5 * row["path"][1], (host, row))

    def test_short_messages_take_a_logarithm(self):
        for host in HOSTS[:-1]:
            depth = math.ceil(math.log2(host[1]))
            short_rows = [row for row in rows(host) if row["bytes"] <= 8 * host[1] and row["kind"] not in ALWAYS_FLAT]
            self.assertEqual(len(short_rows), 13)
            for row in short_rows:
                with self.subTest(host=host, row=row):
                    self.assertLessEqual(row["hops"], 2 * depth)
                    self.assertLessEqual(row["polled"][0], 2 * depth)
                    if row["bytes"] <= 8:
                        self.assertLessEqual(row["path"][0], 4 * depth)

    def test_the_counter_agrees_with_arithmetic(self):
        bcast = next(row for row in rows(HOSTS[0]) if (row["kind"], row["bytes"]) == ("bcast", 192 * 1024))
        # 1, 7 and 23 domains lack the root, and hold 96, 168 and 184 readers.
        self.assertEqual(bcast["levels"], [[1, domains * 192 * 1024, readers / domains]
                                           for domains, readers in ((1, 96), (7, 168), (23, 184))])
        barrier = next(row for row in rows(HOSTS[0]) if row["kind"] == "barrier")
        self.assertEqual((barrier["polled"][1], barrier["path"][1:]), (191, [8, 2 * 191]))

    def test_the_manual_has_the_table(self):
        self.assertIn(table(*HOSTS[0]), (support.SOURCE / "docs/performance/counted.md").read_text())


if __name__ == "__main__":
    support.main()
