"""ucc_info as a user runs it, and through it the real tables of settings."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path


def run(*arguments, **variables):
    environment = {"UCC_CONFIG_FILE": "", **variables}
    command = [os.environ["PROGRAM"], *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", check=False)


def facts(*arguments, **variables):
    return json.loads(run("--json", *arguments, **variables).stdout)


def components(*arguments, **variables):
    ranges = facts("--choose", *arguments, **variables)["choose"]["ranges"]
    return {each["choice"]["component"] for each in ranges}


class UccInfo(unittest.TestCase):
    def test_upstream_flags(self):
        for flag, part in [
            ("-v", "# UCC version=1.8.0 revision "),
            ("-c", "\nUCC_LOG_LEVEL=warn\n"),
            ("-caf", "# Takes one of fatal, "),
            ("-s", "tl/self   50\n"),
            ("-A", "tl/ucp algorithms:\n"),
            ("-t", "libtutti_hwloc.so: loads\n"),
            ("-h", "--choose COLLECTIVE"),
        ]:
            result = run(flag)
            self.assertEqual((result.returncode, result.stderr), (0, ""), flag)
            self.assertIn(part, result.stdout)

    def test_kernels_are_measured_or_forced(self):
        measured = facts("--kernels")["kernels"]
        self.assertIn(measured["copies"]["near"]["kernel"], ("vector", "prefetching", "string"))
        self.assertIn("Copies, memory: ", run("--kernels").stdout)
        forced = facts("--kernels", UCC_VECTOR_BITS="128", UCC_COPY_NEAR="streaming", UCC_COPY_FAR="string",
                       UCC_COPY_MEMORY="vector", UCC_COPY_FAR_BYTES="3k", UCC_COPY_MEMORY_BYTES="5m",
                       UCC_TL_SHM_CHUNK_BYTES="100k", UCC_TL_SHM_SINGLE_COPY="never")["kernels"]  # fmt: skip
        self.assertIn(forced["variant"], ("generic", "neon"))
        self.assertEqual([(each["kernel"], each["from_bytes"]) for each in forced["copies"].values()],
                         [("streaming", 512), ("string", 3 << 10), ("vector", 5 << 20)])  # fmt: skip
        self.assertEqual((forced["chunk_bytes"], forced["prefers_single_copy"]), (64 << 10, False))

    def test_build_defines_compile(self):
        source = run("-b").stdout + "char type[] = TUTTI_BUILD_TYPE; int one[HAVE_HWLOC];\n"
        command = [os.environ["CC"], "-Werror", "-fsyntax-only", "-x", "c", "-"]
        self.assertEqual(subprocess.run(command, input=source, text=True, check=False).returncode, 0)

    def test_json_keeps_text_as_text(self):
        for value, shown in [('a"\\\té', 'a"\\\té'), (b"caf\xe9", "caf?"), (b"\xc3\xa9\xc3", "é?")]:
            found = facts("-vbcsAt", "--prefix", "P", P_UCC_HOST_NAME=value, UCC_TSL="a warning")
            self.assertEqual(list(found), ["version", "build", "settings", "transports", "scores", "algorithms"])
            self.assertEqual([each["value"] for each in found["settings"] if each["name"] == "UCC_HOST_NAME"], [shown])

    def test_settings_are_distinct_and_read_back(self):
        names = [each["name"] for each in facts("-ca")["settings"]]
        self.assertEqual(len(names), len(set(names)))
        changed = run("-caf", UCC_TLS="^shm").stdout
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(changed)
            file.flush()
            again = run("-caf", UCC_CONFIG_FILE=file.name)
            self.assertEqual((again.stdout.replace(file.name, ""), again.stderr), (changed, ""))

    def test_the_users_file_lies_over_the_sites(self):
        with tempfile.TemporaryDirectory() as name:
            root = Path(name)
            for folder in ("bin", "lib", "lib64", "share"):
                (root / folder).mkdir()
            (root / "share/ucc.conf").write_text("UCC_TLS=ucp\nUCC_TL_UCP_RADIX=3\n")
            (root / "ucc.conf").write_text("UCC_RADIX=5\n")
            (root / "named.conf").write_text("UCC_RADIX=6\n")
            program = shutil.copy(os.environ["PROGRAM"], root / "bin")
            for file, expected in [("auto", ["ucp", "5"]), (root / "named.conf", ["ucp", "6"]), ("", ["all", "auto"])]:
                text = subprocess.check_output([program, "-c"], env={"HOME": root, "UCC_CONFIG_FILE": file}, text=True)
                self.assertEqual(re.findall("^UCC_(?:TLS|TL_UCP_RADIX)=(.*)", text, re.MULTILINE), expected)

    def test_every_rule_of_a_section_counts(self):
        with tempfile.NamedTemporaryFile("w") as file:
            file.write("[team_size=4]\nUCC_TL_UCP_TUNE=allreduce:@ring #bcast:inf:@chain # measured\n")
            file.flush()
            found = facts("--choose", "bcast", "--ranks=4", "--bytes=8", UCC_CONFIG_FILE=file.name)
            self.assertEqual(found["choose"]["ranges"][0]["choice"]["algorithm"], "chain")
            self.assertEqual(components("bcast", "--ranks=3", UCC_CONFIG_FILE=file.name), {"tl/shm"})

    def test_real_names_of_ucc_draw_no_suggestion(self):
        names = Path(__file__).with_name("foreign_names.txt").read_text().split("\n", 1)[1].split()
        self.assertGreater(len(names), 100)
        self.assertEqual(run("-v", **dict.fromkeys(names, "")).stderr, "")
        self.assertIn("did you mean UCC_TL_UCP_TUNE?", run("-v", UCC_TL_UCP_TUN="").stderr)

    def test_choice_follows_the_team_and_the_settings(self):
        self.assertEqual(components("allreduce", "--ranks", "1"), {"tl/self"})
        self.assertEqual(components("bcast", "--ranks", "4"), {"tl/shm"})
        self.assertEqual(components("bcast", "--ranks", "4", UCC_TLS="ucp"), {"tl/ucp"})
        self.assertEqual(components("bcast", "--ranks", "1025"), {"tl/ucp"})
        self.assertEqual(components("barrier", "--ranks", "4", "--hosts", "4"), {"tl/ucp"})
        self.assertEqual(components("barrier", "--hosts", "2", UCC_TLS="shm"), {None})
        self.assertIn("cl/hier", components("allreduce", "--ranks", "64", "--hosts", "4"))

    def test_each_listed_algorithm_can_be_forced_by_a_section(self):
        for name in facts("-A")["algorithms"]["tl/ucp"]["bcast"]:
            with tempfile.NamedTemporaryFile("w") as file:
                file.write(f"[nnodes=8]\nUCC_TL_UCP_TUNE=bcast:@{name}\n")
                file.flush()
                found = facts("--choose=bcast", "--bytes=4k", "--ranks=8", "--hosts=8", UCC_CONFIG_FILE=file.name)
            (only,) = found["choose"]["ranges"]
            self.assertEqual((only["first_bytes"], only["choice"]["algorithm"]), (4096, name))

    def test_each_listed_number_forces_the_algorithm_beside_it(self):
        listed = re.findall(r"^  (\w+) +(0:.*)", run("-A").stdout, re.MULTILINE)
        self.assertEqual(len(listed), 16)
        for kind, entries in listed:
            for number, name in (entry.split(":") for entry in entries.split()):
                found = facts("--choose", kind, "--bytes=4k", "--hosts=2", UCC_TL_UCP_TUNE=f"{kind}:@{number}")
                self.assertEqual(found["choose"]["ranges"][0]["choice"]["algorithm"], name, (kind, number))

    def test_rules_take_the_units_of_settings(self):
        for size in "4096", "4k", "4KB", "4KiB", "4096b":
            found = facts("--choose=bcast", "--hosts=2", UCC_TL_UCP_TUNE=f"bcast:host,cuda-managed:0-{size}:@chain")
            self.assertEqual(found["choose"]["ranges"][0]["last_bytes"], 4096, size)

    def test_bad_input_is_named(self):
        for arguments, part in [
            (["--choose", "alreduce"], "one of allgather, "),
            (["--ranks", "0"], "--ranks cannot be"),
            (["--hosts", "3"], "from 1 to 2"),
            (["--bytes", "lots"], "--bytes cannot be"),
            (["--op", "band"], "band has no meaning for float32"),
            (["--wrong"], "--help"),
            (["-v", "extra"], "extra"),
            ([], "Usage"),
        ]:
            result = run(*arguments)
            self.assertIn(result.returncode, (1, 2))
            self.assertEqual(result.stdout, "")
            self.assertIn(part, result.stderr)
        self.assertIn("UCC_CLS cannot be", run("-c", UCC_CLS="fancy").stderr)


if __name__ == "__main__":
    unittest.main()
