"""Checks that each test that a page names, as `Suite.Name`, exists: named_tests.py PAGE... -- PROGRAM..."""

import re
import subprocess
import sys
from pathlib import Path

split = sys.argv.index("--")
existing = set()
for program in sys.argv[split + 1 :]:
    listing = subprocess.check_output([program, "--gtest_list_tests"], text=True)
    for suite, names in re.findall(r"^(\w+\.)\n((?:  \w+\n)+)", listing, re.MULTILINE):
        existing.update(suite + name for name in names.split())

for page in sys.argv[1:split]:
    named = set(re.findall(r"`([A-Z]\w+\.[A-Z]\w+)`", Path(page).read_text()))
    assert named, f"{page} names no test"
    assert named <= existing, f"{page} names tests that do not exist: {sorted(named - existing)}"
