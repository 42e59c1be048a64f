"""Builds the example algorithm and link outside the checkout, against the installed package, and loads them."""
import json
import os
import re
import shlex
import shutil
import unittest
from pathlib import Path

from support import BIN, LIB, SOURCE, main, run, scratch_folder

CMAKE, BUILD = os.environ["CMAKE"], Path(os.environ["BUILD"])
EXAMPLES = SOURCE / "docs/examples/components"
DOUBLING = {"UCC_TL_UCP_TUNE": "allreduce:@doubling:inf"}
PLANS_ONLY = {"UCC_TL_UCP_TUNE": "inf"}  # a shortcut uses no link


class Components(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = scratch_folder(cls)
        run(CMAKE, "--install", BUILD, "--prefix", cls.folder / "first")
        prefix = (cls.folder / "first").rename(cls.folder / "moved")
        cls.bin, lib = prefix / "bin", prefix / LIB.relative_to(BUILD)
        cls.project = shutil.copytree(EXAMPLES, cls.folder / "project")
        run(CMAKE, "-S", cls.project, "-B", cls.folder / "build", f"-DCMAKE_PREFIX_PATH={prefix}",
            "-DCMAKE_C_FLAGS=-Wall -Werror")
        run(CMAKE, "--build", cls.folder / "build")
        cls.doubling, cls.link = cls.folder / "build/libdoubling.so", cls.folder / "build/libunix_link.so"
        flags = run("pkg-config", "--cflags", "--libs", "tutti-component", env={"PKG_CONFIG_PATH": lib / "pkgconfig"})
        cls.flags = [*shlex.split(flags.stdout), f"-Wl,-rpath,{lib}"]
        cls.client = cls.folder / "client"
        run("cc", SOURCE / "docs/examples/allreduce.c", "-o", cls.client, *cls.flags)

    def compile(self, name, *arguments, text=""):
        run("cc", "-shared", "-fPIC", *arguments, "-o", self.folder / name, *self.flags, text=text)
        return self.folder / name

    def component(self, name, members, *options):
        text = f"#include <ucc/api/tutti/component.h>\nstruct component tutti_component = {{{members}}};"
        return self.compile(name, *options, "-xc", "-", text=text)

    def assert_refused(self, paths, cause):
        env = {"UCC_COMPONENTS": ",".join(map(str, paths))}
        for command in [self.client], [self.bin / "ucc_info", "-A"]:
            refusal = run(*command, env=env, status=1)
            (message,) = (refusal.stdout + refusal.stderr).splitlines()
            self.assertIn(str(paths[-1]), message)
            self.assertIn(cause, message)

    def test_the_examples_are_short(self):
        self.assertEqual({path.name: len(path.read_text().splitlines()) < 150 for path in EXAMPLES.glob("*.c")},
                         {"doubling.c": True, "unix_link.c": True})

    def test_the_algorithm_runs_where_it_is_asked_for(self):
        for tune, runs in (DOUBLING, True), ({}, False):
            env = {"UCC_COMPONENTS": f"{self.doubling},{self.link}", "UCC_COLL_TRACE": "debug"} | tune
            job = run(self.bin / "tutti_run", "-n", 5, self.client, env=env)
            self.assertEqual(job.stdout.count("sum is 15"), 5)
            self.assertEqual(bool(re.search(r"cl/example\W+doubling", job.stdout + job.stderr)), runs)

    def test_the_algorithm_conforms(self):
        suite = run(BIN / "conformance", "--force=allreduce:@doubling:inf", "--gtest_filter=Collectives.*:Reductions.*",
                    env={"UCC_COMPONENTS": self.doubling, "UCC_COLL_TRACE": "info"})
        ran = re.findall(r"allreduce.* ([ct]l/\w+)/", suite.stdout + suite.stderr)
        self.assertEqual(set(ran) - {"tl/self"}, {"cl/example"})

    def test_the_link_carries_the_data(self):
        counted = self.compile("counted.so", self.project / "unix_link.c", SOURCE / "test/package/count_sends.c",
                               "-Wl,--wrap=send")
        job = run(self.bin / "tutti_run", "-n", 3, self.bin / "ucc_perftest", "-c", "allreduce", "-d", "int32",
                  "-b", 250000, "-e", 250000, "-n", 4, env={"UCC_COMPONENTS": counted} | PLANS_ONLY)
        self.assertIn("is right", job.stdout)
        sent = [int(number) for number in re.findall(r"the link sent (\d+) bytes", job.stderr)]
        self.assertEqual(len(sent), 3)
        self.assertGreater(min(sent), 4 * 1000000)  # no allreduce lets a rank send less than its vector

    def test_the_link_conforms(self):
        run(BIN / "conformance", "--gtest_filter=Collectives.*:Tags.*:Order.*:ActiveSets.*:Completion.*:Disagreement.*:"
            "Aborts.*-*PowerOfTwo", env={"UCC_COMPONENTS": self.link} | PLANS_ONLY)

    def test_the_link_conforms_between_processes(self):
        run(BIN / "tutti_run", "-n", 3, BIN / "conformance", "--launched",
            "--gtest_filter=Collectives.*:Property.*-*PowerOfTwo", env={"UCC_COMPONENTS": self.link} | PLANS_ONLY)

    def test_a_rank_dies_behind_the_link(self):
        client = self.folder / "survivors"
        run("cc", SOURCE / "docs/examples/survivors.c", "-o", client, *self.flags)
        job = run(self.bin / "tutti_run", "--keep-going", "-n", 5, client,
                  env={"UCC_COMPONENTS": self.link} | PLANS_ONLY)
        self.assertEqual(job.stdout.count("2 of 5 ranks are left after 100 steps"), 2)

    def test_ucc_info_lists_them(self):
        env = {"UCC_COMPONENTS": f"{self.doubling}, {self.link},{self.doubling}"}
        facts = json.loads(run(self.bin / "ucc_info", "-A", "-t", "--json", env=env).stdout)
        self.assertEqual(facts["algorithms"]["cl/example"], {"allreduce": ["doubling"]})
        self.assertIn("unix", [each["name"] for each in facts["transports"]["list"]])

    def test_a_file_that_is_missing_or_no_component(self):
        self.assert_refused([self.folder / "missing.so"], "No such file")
        self.assert_refused([self.compile("plain.so", "-xc", "-", text="int plain;")], "as a component")

    def test_another_version(self):
        (self.folder / "component_version.h").write_text('#define COMPONENT_VERSION "0.0+old"\n')
        self.assert_refused([self.component("old.so", '"cl/old"', f"-I{self.folder}")], "built for Tutti 0.0+old")

    def test_a_name_that_is_taken(self):
        self.assert_refused([self.component("hier.so", '"cl/hier"')], "taken")
        self.assert_refused([self.doubling, shutil.copy(self.doubling, self.folder / "again.so")], "taken")

    def test_missing_members(self):
        self.assert_refused([self.component("nameless.so", "0")], "needs a name")
        self.assert_refused([self.component("idle.so", '"tl/idle", .tl = &(struct tl){0}')], "`connect`")

    def test_too_many(self):
        first = self.component("many.so", '"cl/many-a"').read_bytes()
        paths = [self.folder / f"many-{letter}.so" for letter in "abcdefghij"]
        for path in paths:
            path.write_bytes(first.replace(b"cl/many-a", f"cl/{path.stem}".encode()))
        run(self.client, env={"UCC_COMPONENTS": ",".join(map(str, paths[:-1]))})
        self.assert_refused(paths, "the limit is 18")

    def test_ranks_that_load_different_ones_fail(self):
        both = f"{self.doubling},{self.link}"
        for other, cause in [("", "differ in what UCC_COMPONENTS"), (self.link, "differ in what UCC_COMPONENTS"),
                             (f"{self.link},{self.doubling}", "differ in what UCC_COMPONENTS"),
                             (self.folder / "missing.so", "No such file")]:
            job = run(self.bin / "tutti_run", "-n", 3, "sh", "-c", '[ $TUTTI_RANK != 1 ] || UCC_COMPONENTS=$1; exec $0',
                      self.client, other, env={"UCC_COMPONENTS": both}, status=1, timeout=20)
            self.assertIn(cause, job.stdout)
            self.assertNotIn("sum is", job.stdout)


if __name__ == "__main__":
    main()
