"""The topology and hierarchy views of ucc_info."""
import json
import os
import unittest

from support import BIN, SOURCE, main, run


def facts(view, *words, env=None):
    return json.loads(run(BIN / "ucc_info", "--json", f"--{view}", *words, env=env).stdout)[view]


class Views(unittest.TestCase):
    def test_topology_lists_each_usable_cpu_once(self):
        host = facts("topology")
        cpus = [cpu for socket in host["sockets"] for numa in socket["numa_domains"] for l3 in numa["l3_caches"]
                for cpu in l3["cpus"]]
        self.assertEqual(sorted(cpus), sorted(os.sched_getaffinity(0)))
        self.assertEqual(host["host"], os.uname().nodename)
        self.assertIn("nearest network device", run(BIN / "ucc_info", "--topology").stdout)

    def test_leaders_are_evenly_spaced(self):
        levels = facts("hierarchy", "6,2", env={"UCC_CL_HIER_LANES": 3})
        self.assertEqual(levels["hosts"], [[0, 1, 2, 3, 4, 5], [6, 7]])
        self.assertEqual(levels["lanes"], [[0, 6], [2, 6], [4, 7]])
        self.assertIn("allreduce", levels["collectives"])

    def test_no_hierarchy(self):
        for placement, env in [("4", {}), ("1,1,1", {}), ("2,2", {"UCC_CLS": "basic"})]:
            levels = facts("hierarchy", placement, env=env)
            self.assertEqual((levels["lanes"], levels["collectives"]), ([], []))

    def test_the_manual_shows_the_real_output(self):
        shown = run(BIN / "ucc_info", "--hierarchy", "3,2", "--round-robin").stdout
        self.assertIn(f"--round-robin\n{shown}```", (SOURCE / "docs/internals/hierarchy.md").read_text())

    def test_bad_placements_are_refused(self):
        for placement in ["", "0", "2,", "2,,2", "-1", "2x", "1048576,1", "99999999999999999999"]:
            self.assertIn("such as 3,2", run(BIN / "ucc_info", "--hierarchy", placement, status=1).stderr)


if __name__ == "__main__":
    main()
