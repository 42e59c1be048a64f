"""How the cost of a short collective over shared memory grows with the ranks: counted, so the same on any machine."""
import math
import re
import unittest

import support

CORES_IN_L3, CORES_IN_NUMA = 4, 16
TOPOLOGY = "package:2 group:4 [numa] l3:4 core:4 pu:1"
# How often data must pass each boundary: in and out again, or one way only.
PASSES = {"barrier": 2, "allreduce": 2, "bcast": 1, "reduce": 1, "allgather": 2}


def count(most_ranks, **settings):
    header, _, *rows = support.run(support.BIN / "count_lines", most_ranks, TOPOLOGY, env=settings).stdout.splitlines()
    cells = {}
    for row in rows:
        ranks, *counts = map(int, re.findall(r"\d+", row))
        for index, kind in enumerate(re.findall(r"\w+", header)[1:]):
            cells[kind, ranks] = counts[3 * index:3 * index + 3]
    return cells


class Lines(unittest.TestCase):
    def check_tree(self, cells, sizes):
        for kind, passes in PASSES.items():
            for ranks in sizes:
                with self.subTest(kind=kind, ranks=ranks):
                    lines, l3_crossings, numa_crossings = cells[kind, ranks]
                    # Every rank of an allgather must read all blocks, and may forward as many.
                    payload = 2 * math.ceil(8 * ranks / 64) if kind == "allgather" else 0
                    self.assertIn(lines, range(1, 2 * int(math.log2(ranks)) + payload + 1))
                    self.assertEqual(l3_crossings, passes * (math.ceil(ranks / CORES_IN_L3) - 1))
                    self.assertEqual(numa_crossings, passes * (math.ceil(ranks / CORES_IN_NUMA) - 1))

    def test_many_ranks_read_a_logarithm_and_cross_each_boundary_once(self):
        self.check_tree(count(128), (32, 64, 128))

    def test_the_tree_does_so_for_few_ranks_too(self):
        self.check_tree(count(16, UCC_TL_SHM_FLAT_RANKS=1), (2, 4, 8, 16))

    def test_the_counter_sees_everyone_reading_everyone(self):
        self.assertEqual(count(32, UCC_TL_SHM_FLAT_RANKS=32)["allreduce", 32], [31, 32 * 28, 32 * 16])


if __name__ == "__main__":
    support.main()
