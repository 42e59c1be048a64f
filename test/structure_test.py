"""The library's folders use only those below them, by #include and by symbol, and no two name a type alike."""

import os
import re
import subprocess
import unittest
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# From the bottom up.
LEVELS = ["src/util", "components", "src/collective", "src/plan", "src/team", "src/health", "src/request"]


def folder_of(path):
    return "components" if path.parts[0] == "components" else "/".join(path.parts[:2])


def may_use(user, used):
    if user in (used, "src/entry"):
        return True
    if user.startswith("api/"):
        return False
    top = {"cl": "src/plan", "tl": "src/request"}.get(user.split("/")[0], user)
    return used in LEVELS[: LEVELS.index(top) + 1]


def sources():
    for top in ("api", "cl", "components", "src", "tl"):
        for path in sorted((ROOT / top).rglob("*")):
            if path.suffix in (".c", ".h", ".cu", ".cpp", ".hpp"):
                yield path.relative_to(ROOT), path.read_text()


def symbols(which):
    """Pairs of an object file, by the path of its source, and a symbol."""
    objects = Path(os.environ["OBJECTS"]).read_text().split(";")
    listing = subprocess.check_output(["nm", "-A", "--extern-only", "--format=posix", which, *objects], text=True)
    return [(Path(path), symbol) for path, symbol in re.findall(r"\.dir/(\S+): (\S+)", listing)]


class Structure(unittest.TestCase):
    maxDiff = None

    def test_the_rule(self):
        for user, used in [("src/team", "src/health"), ("tl/shm", "tl/ucp"), ("tl/cuda", "cl/basic"),
                           ("cl/hier", "src/team"), ("src/request", "tl/shm"), ("api/mpi", "src/util")]:  # fmt: skip
            self.assertFalse(may_use(user, used), (user, used))

    def test_includes_go_down(self):
        uses = set()
        for path, text in sources():
            for name in re.findall(r'^#\s*include "(.+)"', text, re.M):
                found = [
                    base / name for base in (Path(), Path("src"), Path("components")) if (ROOT / base / name).exists()
                ]
                uses |= {(str(path), folder_of(path), folder_of(header)) for header in found[:1]}
        uses = {use for use in uses if use[0] != "api/ucc/api/tutti/component.h"}  # it publishes the contracts
        self.assertIn(("src/request/request.c", "src/request", "src/health"), uses)
        self.assertEqual([use for use in sorted(uses) if not may_use(*use[1:])], [])

    def test_calls_go_down(self):
        owners = {symbol: folder_of(path) for path, symbol in symbols("--defined-only")}
        uses = {
            (str(path), symbol, folder_of(path), owners[symbol])
            for path, symbol in symbols("--undefined-only")
            if symbol in owners
        }
        self.assertIn(("src/request", "src/health"), {use[2:] for use in uses})
        self.assertEqual([use for use in sorted(uses) if not may_use(*use[2:])], [])

    def test_the_core_names_no_transport(self):
        transports = "|".join(folder.name for folder in (ROOT / "tl").iterdir() if folder.is_dir())
        for path, text in sources():
            if folder_of(path) in LEVELS[2:]:
                code = re.sub(r"/\*.*?\*/", "", text, flags=re.S)
                self.assertEqual(re.findall(rf"\b(?:tl|TL)[_/](?i:{transports})", code), [], path)

    def test_types_have_one_meaning(self):
        homes = defaultdict(set)
        for path, text in sources():
            for name in (
                re.findall(r"^(?:struct|union|enum) (\w+) \{", text, re.M) if path.suffix in (".c", ".h") else []
            ):
                homes[name].add(str(path.parent))
        self.assertEqual(homes["team"], {"src/team"})
        self.assertEqual({name: sorted(folders) for name, folders in homes.items() if len(folders) > 1}, {})


if __name__ == "__main__":
    unittest.main()
