"""libtutti_mpi under MPIs that know nothing of UCC. Its report is the proof of what ran in Tutti."""
import os
import re
import shutil
import unittest
from concurrent.futures import ThreadPoolExecutor

from support import BIN, LIB, MPIRUN_OPTIONS, SOURCE, ULFM_OPTIONS, main, peer, run, scratch_folder, system_mpirun

COLLECTIVES, SEMANTICS = SOURCE / "test/clients/mpi_collectives.c", sorted((SOURCE / "test/api/mpi").glob("*.c"))
PROGRAMS = SOURCE / "test/api/mpi/programs"

PERSISTENT = "persistent: MPI lets no library make such a request"
NO_PROGRESS = "non-blocking, between hosts that the MPI's own messages join"


def report_of(result):
    """The counts of the offloaded calls, and of the others."""
    offloaded, passed = result.stderr.split("calls went to the MPI")
    return [{name: int(count) for count, name in re.findall(r"tutti_mpi: +(\d+)  (.*)", part)}
            for part in (offloaded, passed)]


class UnderAnyMpi:
    def launch(self, ranks, *command):
        raise NotImplementedError

    def under_tutti(self, *command, **settings):
        return ["env", *(f"{name}={value}" for name, value in settings.items()), self.prefix / "bin/tutti_exec",
                "--report", *command]

    def offload(self, ranks, program, *words, **settings):
        return self.launch(ranks, *self.under_tutti(self.folder / program, *words, **settings))

    def check_collectives(self, ranks, program, *words, **settings):
        result = self.offload(ranks, program, "everything", *words, **settings)
        self.assertIn("all results are right", result.stdout)
        offloaded, passed = report_of(result)
        self.assertEqual((len(offloaded), passed), (14, {}))

    def check_scenarios(self, ranks, *names, **settings):
        self.result = result = self.offload(ranks, "semantics", *names, **settings)
        self.assertEqual(re.findall(r"(\w+) passed", result.stdout), list(names))
        self.assertEqual("cleaned up" in result.stdout, "late" in names)
        offloaded, passed = report_of(result)
        self.assertTrue(offloaded)
        return passed

    def test_every_collective(self):
        self.check_collectives(2, "collectives", UCC_TLS="ucp,self")

    def test_over_the_mpis_own_messages(self):
        self.check_collectives(3, "collectives", "blocking", "derived", UCC_TLS="mpi,self")
        passed = self.check_scenarios(2, "threads", "lengths", "no_memory", "late", UCC_TLS="mpi,self")
        self.assertEqual(list(passed), [NO_PROGRESS])

    def test_ranks_with_different_datatypes(self):
        self.check_collectives(3, "collectives", "derived")

    def test_derived_types_are_not_copied_whole(self):
        self.assertEqual(self.check_scenarios(2, "random_types", "datatypes", "blocks", "neighbors"), {})
        self.assertNotIn("whole buffer", self.result.stderr)

    def test_operations_and_neighbors(self):
        self.assertEqual(self.check_scenarios(3, "operations", "neighbors"), {})
        self.assertEqual(len([name for name in report_of(self.result)[0] if re.search("neighbor|scan|w$", name)]), 8)

    def test_receive_counts_that_are_too_large(self):
        self.assertEqual(self.check_scenarios(3, "long_counts"), {})
        self.assertEqual(self.result.stderr.count("larger than what is sent"), 3)

    def test_reproducible_sums(self):
        self.assertEqual(list(self.check_scenarios(3, "reproducible", TUTTI_MPI_LEAVE="scan").values()), [6])
        self.assertEqual(self.result.stderr.count("scan went to the MPI, whose reductions are not reproducible"), 3)

    def test_semantics(self):
        self.assertEqual(self.check_scenarios(3, "starvation", "communicators", "constructors", "last_words",
                                              "datatypes", "blocks", "no_memory", "owed", "late"), {})

    def test_the_mpis_own_traffic_moves_while_a_rank_waits(self):
        self.assertEqual(self.check_scenarios(2, "traffic"), {})

    def test_every_way_to_wait(self):
        for ranks, level in [(3, []), (2, ["threads"])]:
            passed = self.check_scenarios(ranks, *level, "requests", "lone", "errors", "fortran", "persistent")
            self.assertEqual(passed, {PERSISTENT: ranks} if self.has_mpi_4 else {})

    def test_memory_from_alloc_mem(self):
        result = self.offload(2, "semantics", "memory")
        self.assertIn("memory passed", result.stdout)
        self.assertIn(f" {4 << 20} bytes from MPI_Alloc_mem were read where they lay, and 0 were staged", result.stderr)

    def test_sessions(self):
        if not self.has_mpi_4:
            self.skipTest("this MPI has no sessions")
        self.assertEqual(self.check_scenarios(2, "sessions"), {})
        self.assertEqual(self.check_scenarios(3, "only_sessions"), {})
        self.assertEqual(report_of(self.result)[0], {"allreduce": 2, "bcast": 2})

    @unittest.skipUnless(os.environ.get("TEST_LONG"), "it takes 6 GiB")
    def test_more_bytes_than_an_int_counts(self):
        self.assertEqual(self.check_scenarios(2, "huge"), {})

    def test_the_report_says_why_calls_went_to_the_mpi(self):
        passed = self.check_scenarios(2, "left", TUTTI_MPI_LEAVE="exscan, Scan")
        self.assertEqual(report_of(self.result)[0], {"barrier": 2})
        for reason in "only the MPI can apply", "TUTTI_MPI_LEAVE", "intercommunicator", "one rank", "invalid":
            self.assertEqual([count for name, count in passed.items() if reason in name], [2], passed)

    def test_the_mpi_takes_over_when_tutti_cannot_start(self):
        result = self.offload(2, "semantics", "starvation", UCC_TLS="nonsense")
        self.assertIn("starvation passed", result.stdout)
        self.assertEqual(result.stderr.count("tutti_mpi: Tutti could not start"), 1)
        self.assertEqual(report_of(result), [{}, {"Tutti did not start": 4}])

    def test_a_profiling_tool_on_either_side(self):
        tool, ours = self.folder / "tool.so", self.prefix / "lib/libtutti_mpi.so"
        for order in f"{tool}:{ours}", f"{ours}:{tool}":
            result = self.launch(2, "env", f"LD_PRELOAD={order}", "TUTTI_MPI_REPORT=y", self.folder / "semantics",
                                 "last_words")
            self.assertEqual(re.findall("has begun|saw .*", result.stdout).count("saw 7 calls"), 2, result.stdout)
            self.assertEqual(report_of(result)[0]["allreduce"], 14)


class WithFortran:
    def fortran(self, binding):
        program = self.folder / f"fortran{binding}"
        if not program.exists():
            run(*self.fortran_compiler, f"-DBINDING={binding}", "-fallow-argument-mismatch", "-w",
                PROGRAMS / "bindings.F90", *self.fortran_libraries, "-o", program, cwd=self.folder)
        return program

    def test_fortran(self):
        for binding in 1, 2, 3:
            result = self.offload(3, self.fortran(binding))
            self.assertIn("all results are right", result.stdout)
            self.assertEqual(report_of(result), [{"bcast": 6, "allreduce": 15, "scan": 3}, {}], binding)


class UnderOpenMpi(UnderAnyMpi, WithFortran):
    def launch(self, ranks, *command, options=(), **more):
        return run(self.mpirun, *MPIRUN_OPTIONS, *options, "--mca", "pml", "ob1", "--mca", "btl", "self,vader", "-n",
                   ranks, *command, **more)


class SystemOpenMpi(UnderOpenMpi, unittest.TestCase):
    prefix, fortran_compiler, fortran_libraries = BIN.parent, ["mpifort.openmpi"], []

    @classmethod
    def setUpClass(cls):
        cls.mpirun, cls.folder = system_mpirun(), scratch_folder(cls)
        if "libmpi.so.40" not in run("ldd", BIN / "tutti_check").stdout:
            raise unittest.SkipTest("the default MPI is not Open MPI")
        cls.has_mpi_4 = ") 4." not in run(cls.mpirun, "--version").stdout
        run("mpicc.openmpi", COLLECTIVES, "-o", cls.folder / "collectives")
        run("mpicc.openmpi", *SEMANTICS, "-lmpi_usempif08", "-o", cls.folder / "semantics")
        run("mpicc.openmpi", "-shared", "-fPIC", PROGRAMS / "tool.c", "-o", cls.folder / "tool.so")

    def test_linked_or_preloaded_by_the_path_of_its_mpi(self):
        run("mpicc.openmpi", *SEMANTICS, "-lmpi_usempif08", "-o", self.folder / "linked", f"-L{LIB}", "-ltutti_mpi",
            f"-Wl,-rpath,{LIB}")
        for words in [self.folder / "linked"], [f"LD_PRELOAD={LIB}/tutti/mpi/default/libtutti_mpi.so",
                                                self.folder / "semantics"]:
            result = self.launch(2, "env", "TUTTI_MPI_REPORT=y", *words, "communicators")
            self.assertEqual(report_of(result)[0], {"allreduce": 6})

    def test_beside_another_libucc(self):
        other = self.folder / "other/libucc.so.1"
        other.parent.mkdir()
        run("cc", "-shared", "-xc", "-", "-Wl,-soname,libucc.so.1", "-o", other,
            text="void ucc_lib_config_read(void) { __builtin_trap(); }")
        self.assertEqual(self.check_scenarios(2, "starvation", LD_LIBRARY_PATH=other.parent), {})
        result = self.offload(2, "semantics", "starvation", LD_PRELOAD=other)
        self.assertIn("starvation passed", result.stdout)
        self.assertIn("has loaded another libucc.so.1", result.stderr)
        self.assertEqual(report_of(result), [{}, {"Tutti did not start": 4}])

    def test_operations_and_neighbors_on_ucx(self):
        self.assertEqual(self.check_scenarios(3, "operations", "neighbors", UCC_TLS="ucp,self"), {})

    def test_the_check_and_the_comparison(self):
        result = self.launch(3, BIN / "tutti_exec", "--compare", BIN / "tutti_check")
        self.assertIn("all results are right", result.stdout)
        self.assertRegex(result.stderr, r"alltoall +4 KiB +3 +[\d.]+ +[\d.]+\n")
        rows = re.findall(r"tutti_mpi: (\w+) +3 +(\d+) +\d+ +([\d.]+) +([\d.]+) +[\d.]+\n", result.stderr)
        self.assertEqual((len(rows), len({row[0] for row in rows})), (26, 9), result.stderr)
        self.assertIn(("scatter", "1048576"), [row[:2] for row in rows])
        self.assertTrue(all(float(time) > 0 for row in rows for time in row[2:]))

    def test_one_line_says_what_runs(self):
        settings = self.folder / "site.conf"
        settings.write_text("UCC_LOG_LEVEL=info\n")
        result = self.offload(2, "semantics", "starvation", UCC_CONFIG_FILE=settings)
        self.assertEqual(re.findall(r"Tutti [\d.]+ from (.*)", result.stdout),
                         [f"{LIB.resolve()}; ranks: 2; hosts: 1; transports: tl/shm; settings files: {settings}"])

    def test_programs_that_never_call(self):
        result = run(BIN / "tutti_exec", "--report", "true")
        self.assertIn("no MPI call of true came to Tutti", result.stderr)
        self.assertEqual(run(BIN / "tutti_exec", "sh", "-c", "exit 3", status=3).stderr, "")
        self.assertIn("absent: No such file", run(BIN / "tutti_exec", "absent", status=127).stderr)
        self.assertIn("usage", run(BIN / "tutti_exec", status=2).stderr)


def build_for(case, mpi, libraries, *flags, **more):
    """A prefix with a back end for this MPI, and the programs, in the scratch folder of a test class."""
    case.prefix = case.folder = scratch_folder(case)
    case.has_mpi_4 = True
    for path in "bin/tutti_exec", "lib/libtutti_mpi.so", "lib/tutti/mpi/system/backend.so", "lib/tutti/mpi/own/":
        (case.prefix / path / "file").parent.parent.mkdir(parents=True, exist_ok=True)
    (case.prefix / "lib/tutti/mpi/own").mkdir()
    shutil.copy(BIN / "tutti_exec", case.prefix / "bin")
    shutil.copy(LIB / "libtutti_mpi.so", case.prefix / "lib")
    shutil.copy(LIB / "tutti/mpi/default/backend.so", case.prefix / "lib/tutti/mpi/system")
    (case.prefix / "lib/libucc_tutti.so.1").symlink_to(LIB / "libucc.so.1")
    flags = ["-isystem", mpi / "include", f"-L{mpi}/lib", "-Wl,--allow-shlib-undefined", *flags]
    backend = ["-shared", "-fPIC", "-fvisibility=hidden", "-Wall", "-Wextra", "-Wno-missing-field-initializers",
               "-Werror", "-D_GNU_SOURCE", f"-I{SOURCE}/api", *(SOURCE / "api/mpi").glob("*.c"), f"-L{LIB}", "-lucc"]
    programs = {"collectives": [COLLECTIVES], "semantics": SEMANTICS,
                "tool.so": ["-shared", "-fPIC", PROGRAMS / "tool.c"]} | more
    builds = {name: [*words, *libraries] for name, words in programs.items()}
    builds["lib/tutti/mpi/own/backend.so"] = backend
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: run("cc", *builds[name], *flags, "-o", case.folder / name), builds))


def peers_fortran(mpi):
    """Module files suit only the compiler that made them."""
    return [peer("fortran") / "bin/gfortran", f"-I{mpi}/include", f"-I{mpi}/lib", f"-L{mpi}/lib",
            f"-Wl,-rpath,{mpi}/lib"]


class OpenMpi5(UnderOpenMpi, unittest.TestCase):
    fortran_libraries = ["-lmpi_usempif08", "-lmpi_usempi_ignore_tkr", "-lmpi_mpifh", "-lmpi"]

    @classmethod
    def setUpClass(cls):
        cls.mpi = mpi = peer("ompi")
        cls.mpirun, cls.fortran_compiler = mpi / "bin/mpirun", peers_fortran(mpi)
        build_for(cls, mpi, ["-lmpi_usempif08", "-lmpi"], f"-Wl,-rpath,{mpi}/lib", revoke=[PROGRAMS / "revoke.c"])

    def test_python_beside_fortran(self):
        result = self.launch(1, *self.under_tutti(self.fortran(3), "once"), ":", "-n", 2,
                             *self.under_tutti(self.mpi / "bin/python", PROGRAMS / "python_rank.py"))
        self.assertIn("all results are right", result.stdout)
        self.assertEqual(report_of(result), [{"allreduce": 3}, {}])

    def test_large_counts_that_the_mpi_lacks(self):
        result = self.launch(3, *self.under_tutti(self.mpi / "bin/python", PROGRAMS / "python_rank.py", "arrays"))
        self.assertEqual(report_of(result), [{"allreduce": 3, "gatherv": 9, "alltoallv": 3, "neighbor_alltoallv": 3,
                                              "allgather": 3, "allgatherv": 3}, {}])

    def test_a_revoke_and_a_death(self):
        through_ucc = ["env", "OMPI_MCA_coll_ucc_enable=1", "OMPI_MCA_coll_ucc_priority=100",
                       f"LD_PRELOAD={LIB}/libucc.so.1"]
        for way_in, words in [([self.prefix / "bin/tutti_exec"], []), ([self.prefix / "bin/tutti_exec"], ["kill"]),
                              (through_ucc, [])]:
            result = self.launch(3, "env", "UCC_COLL_TRACE=info", *way_in, self.folder / "revoke", *words,
                                 options=ULFM_OPTIONS, status=None, timeout=60)
            self.assertEqual(result.stdout.count(": recovered"), 3 - len(words), result.stdout + result.stderr)
            self.assertGreaterEqual(result.stdout.count("init allreduce"), 3)


class OnMpichInterface(UnderAnyMpi):
    """One build serves MPICH and Intel MPI, whose runtime package has no headers."""

    libraries, flags = ["-lmpifort", "-lmpi"], []

    @classmethod
    def setUpClass(cls):
        cls.mpi = peer(cls.name)
        cls.fortran_compiler, cls.fortran_libraries = peers_fortran(cls.mpi), cls.libraries
        build_for(cls, peer("mpich"), cls.libraries, *cls.flags, large=[COLLECTIVES, "-DLARGE_COUNTS"])

    def launch(self, ranks, *command):
        environment = {"LD_LIBRARY_PATH": self.mpi / "lib", "PATH": f"{self.mpi}/bin:{os.environ['PATH']}",
                       "I_MPI_ROOT": self.mpi, "I_MPI_FABRICS": "shm"}
        return run(self.mpi / "bin/mpiexec", "-n", ranks, *command, env=environment)

    def test_large_count_forms(self):
        self.check_collectives(2, "large", "derived")


class Mpich(OnMpichInterface, WithFortran, unittest.TestCase):
    name = "mpich"

    def test_teams_that_come_and_go(self):
        self.assertEqual(self.check_scenarios(2, "freed"), {})

    def test_with_only_another_mpis_back_end(self):
        own = self.prefix / "lib/tutti/mpi/own/backend.so"
        self.addCleanup(own.rename(own.with_suffix(".away")).rename, own)
        result = self.offload(2, "semantics", "starvation", "constructors")
        self.assertIn("constructors passed", result.stdout)
        self.assertRegex(result.stderr, r"^tutti_mpi: .* has nothing that was built for .*/libmpi.so.12, [^\n]*\n$")


class StandardInterface(OnMpichInterface, unittest.TestCase):
    name, libraries, flags = "mpich", ["-lmpi_abi"], ["-DMPI_ABI", "-DTUTTI_MPI_HEADER=<mpi_abi.h>"]


class IntelMpi(OnMpichInterface, unittest.TestCase):
    name = "impi"


if __name__ == "__main__":
    main()
