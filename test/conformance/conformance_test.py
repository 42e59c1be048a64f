"""Runs the suite on every algorithm that the library lists, and checks the tests that the manual names."""

import itertools
import json
import re
import unittest

from support import BIN, SOURCE, main, run


class Algorithms(unittest.TestCase):
    def test_each_of_tl_ucp(self):
        listed = json.loads(run(BIN / "ucc_info", "--algorithms", "--json").stdout)["algorithms"]["tl/ucp"]
        del listed["neighbor_alltoallv"]  # it has one algorithm, and tests of its own
        rules = [[f"--force={kind}:@{name}" for name in names] for kind, names in listed.items()]
        self.assertEqual(len(rules), 18)
        # Small segments make messages of the suite's sizes go through every algorithm's pipeline.
        settings = {"UCC_TL_UCP_SEGMENT_SIZE": "6k", "UCC_TL_UCP_RADIX": 3}
        tests = "Collectives.*:Reductions.*-*PowerOfTwo:*ManySegments"
        for forced in itertools.zip_longest(*rules):
            with self.subTest(forced):
                run(BIN / "conformance", "--config=ucp", f"--gtest_filter={tests}", *filter(None, forced), env=settings)


class Manual(unittest.TestCase):
    def test_named_tests_exist(self):
        existing = set()
        for program in ("conformance", "failure"):
            listing = run(BIN / program, "--gtest_list_tests").stdout
            for suite, names in re.findall(r"^(\w+\.)\n((?:  \w.*\n)+)", listing, re.MULTILINE):
                existing.update(suite + name for name in re.findall(r"^  (\w+)", names, re.MULTILINE))
        for page in ("semantics.md", "reliability.md"):
            named = set(re.findall(r"`([A-Z]\w+\.[A-Z]\w+)`", (SOURCE / "docs" / page).read_text()))
            self.assertTrue(named, page)
            self.assertEqual(named - existing, set(), page)


if __name__ == "__main__":
    main()
