"""No test is lost. The tiers choose among CTest's tests by label, so CTest must run each case, under known labels."""
import json
import os
import re
import sys
import unittest
from functools import cache
from pathlib import Path

from support import BIN, SKIPPED, SOURCE, main, run, scratch_folder

# Runs a unittest file with a runner that only names the cases.
LIST_CASES = """
import os, runpy, sys, unittest
def name(runner, test):
    if isinstance(test, unittest.TestSuite):
        for each in test:
            name(runner, each)
    else:
        print(test.id(), flush=True)
unittest.TextTestRunner.run = lambda runner, suite: (name(runner, suite), os._exit(0))
sys.argv.pop(0)
sys.path.insert(0, os.path.dirname(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@cache
def is_google_test(program):
    return program.parent == BIN and program.is_file() and b"gtest_list_tests" in program.read_bytes()


@cache
def google_cases(program, *filters):
    result = run(program, "--gtest_list_tests", *filters, status=None)
    assert result.returncode in (0, SKIPPED), result.stderr  # a program for GPUs lists nothing without one
    listing = result.stdout
    return {suite + name for suite, names in re.findall(r"^(\S+\.)(?: .*)?\n((?:  .*\n)+)", listing, re.MULTILINE)
            for name in re.findall(r"^  (\S+)", names, re.MULTILINE)}


class Tiers(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        # From another folder, since CTest would overwrite the log of the run that this is part of.
        folder = scratch_folder(cls)
        (folder / "CTestTestfile.cmake").write_text(f"subdirs([[{os.environ['BUILD']}]])")
        listing = run(os.environ["CTEST"], "--test-dir", folder, "--show-only=json-v1").stdout
        cls.tests = [test | {each["name"]: each["value"] for each in test["properties"]}
                     for test in json.loads(listing)["tests"]]

    def test_labels_are_those_of_the_manual_and_nothing_is_disabled(self):
        known = set(re.findall(r"^\| `(\w+)` \|", (SOURCE / "docs/internals/testing.md").read_text(), re.MULTILINE))
        for test in self.tests:
            self.assertEqual(set(test.get("LABELS", [])) - known, set(), test["name"])
            self.assertFalse(test.get("DISABLED"), test["name"])

    def test_every_google_test_case_runs(self):
        # Programs that share a case differ in the device, so one that runs it is enough.
        missing = set().union(*map(google_cases, filter(is_google_test, BIN.iterdir())))
        self.assertTrue(missing)
        for test in self.tests:
            filters = [word for word in test["command"] if word.startswith("--gtest_filter=")]
            for program in filter(is_google_test, map(Path, test["command"])):
                chosen = google_cases(program, *filters)
                self.assertTrue(chosen or not google_cases(program), f"{test['name']} runs nothing")
                missing -= {case for case in chosen if "DISABLED_" not in case}
        self.assertEqual(missing, set())

    def test_every_unittest_case_runs(self):
        for file in sorted({*SOURCE.glob("test/**/*_test.py"), *SOURCE.glob("test/**/test_*.py")}):
            with self.subTest(file.name):
                tests = [test for test in self.tests if str(file) in test["command"]]
                self.assertTrue(tests, "CTest does not run it")
                every, chosen = set(), set()
                for test in tests:
                    environment = dict(each.split("=", 1) for each in test.get("ENVIRONMENT", []))
                    arguments = tuple(test["command"][test["command"].index(str(file)) + 1:])
                    every |= unittest_cases(file, (), tuple(environment.items()))
                    chosen |= unittest_cases(file, arguments, tuple(environment.items()))
                self.assertTrue(every)
                self.assertEqual(every - chosen, set())


@cache
def unittest_cases(file, arguments, environment):
    return set(run(sys.executable, "-B", "-c", LIST_CASES, file, *arguments, env=dict(environment)).stdout.split())


if __name__ == "__main__":
    main()
