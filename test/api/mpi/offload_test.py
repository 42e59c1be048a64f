"""libtutti_mpi under MPIs that know nothing of UCC. Its report is the proof of what ran in Tutti."""
import os
import re
import unittest
from concurrent.futures import ThreadPoolExecutor

from support import LIB, MPIRUN_OPTIONS, SOURCE, main, peer, run, scratch_folder, system_mpirun

COLLECTIVES, SEMANTICS = SOURCE / "test/clients/mpi_collectives.c", sorted((SOURCE / "test/api/mpi").glob("*.c"))

PERSISTENT = "persistent: MPI lets no library make such a request"
NO_PROGRESS = "non-blocking, between hosts that the MPI's own messages join"


def report_of(result):
    """The counts of the offloaded calls, and of the others."""
    offloaded, passed = result.stderr.split("calls went to the MPI")
    return [{name: int(count) for count, name in re.findall(r"tutti_mpi: +(\d+)  (.*)", part)}
            for part in (offloaded, passed)]


class UnderAnyMpi:
    def launch(self, ranks, settings, *command):
        raise NotImplementedError

    def offload(self, ranks, program, *words, **settings):
        settings = {"LD_PRELOAD": self.library, "TUTTI_MPI_REPORT": "y"} | settings
        return self.launch(ranks, settings, self.folder / program, *words)

    def check_collectives(self, ranks, program, *words, **settings):
        result = self.offload(ranks, program, "everything", *words, **settings)
        self.assertIn("all results are right", result.stdout)
        offloaded, passed = report_of(result)
        self.assertEqual((len(offloaded), passed), (14, {}))

    def check_scenarios(self, ranks, *names, **settings):
        result = self.offload(ranks, "semantics", *names, **settings)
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
        self.assertEqual(list(self.check_scenarios(2, "sessions")), ["a communicator that may be a session's"])

    @unittest.skipUnless(os.environ.get("TEST_LONG"), "it takes 6 GiB")
    def test_more_bytes_than_an_int_counts(self):
        self.assertEqual(self.check_scenarios(2, "huge"), {})

    def test_the_report_says_why_calls_went_to_the_mpi(self):
        passed = self.check_scenarios(2, "left")
        for reason, calls in [("MAXLOC", 4), ("neighbourhood", 4), ("intercommunicator", 2), ("one rank", 2),
                              ("awaits a blocking call", 2), ("invalid", 2)]:
            self.assertEqual([count for name, count in passed.items() if reason in name], [calls], passed)

    def test_the_mpi_takes_over_when_tutti_cannot_start(self):
        result = self.offload(2, "semantics", "starvation", UCC_TLS="nonsense", TUTTI_MPI_REPORT="no")
        self.assertIn("starvation passed", result.stdout)
        self.assertEqual(re.findall("tutti_mpi: Tutti could not start|tutti_mpi", result.stderr),
                         ["tutti_mpi: Tutti could not start"])


class UnderOpenMpi(UnderAnyMpi):
    def launch(self, ranks, settings, *command):
        exports = [word for name, value in settings.items() for word in ("-x", f"{name}={value}")]
        return run(self.mpirun, *MPIRUN_OPTIONS, "--mca", "pml", "ob1", "--mca", "btl", "self,vader", *exports,
                   "-n", ranks, *command)


class SystemOpenMpi(UnderOpenMpi, unittest.TestCase):
    library, has_mpi_4 = LIB / "libtutti_mpi.so", False

    @classmethod
    def setUpClass(cls):
        cls.mpirun, cls.folder = system_mpirun(), scratch_folder(cls)
        if "libmpi.so.40" not in run("ldd", cls.library).stdout:
            raise unittest.SkipTest("the default MPI is not Open MPI")
        cls.has_mpi_4 = ") 4." not in run(cls.mpirun, "--version").stdout
        run("mpicc.openmpi", COLLECTIVES, "-o", cls.folder / "collectives")
        run("mpicc.openmpi", *SEMANTICS, "-lmpi_usempif08", "-o", cls.folder / "semantics")

    def test_linked_and_not_preloaded(self):
        run("mpicc.openmpi", *SEMANTICS, "-lmpi_usempif08", "-o", self.folder / "linked", f"-L{LIB}", "-ltutti_mpi",
            f"-Wl,-rpath,{LIB}")
        offloaded, _ = report_of(self.offload(2, "linked", "communicators", LD_PRELOAD=""))
        self.assertEqual(offloaded, {"allreduce": 6})

    def test_beside_another_libucc(self):
        other = self.folder / "other/libucc.so.1"
        other.parent.mkdir()
        run("cc", "-shared", "-xc", "-", "-Wl,-soname,libucc.so.1", "-o", other,
            text="void ucc_lib_config_read(void) { __builtin_trap(); }")
        self.assertEqual(self.check_scenarios(2, "starvation", LD_LIBRARY_PATH=other.parent), {})
        result = self.offload(2, "semantics", "starvation", LD_PRELOAD=f"{other}:{self.library}")
        self.assertIn("starvation passed", result.stdout)
        self.assertIn("has loaded another libucc.so.1", result.stderr)
        self.assertEqual(report_of(result), [{}, {"Tutti did not start": 4}])


def build_for(case, mpi, fortran, *flags, **more):
    """The library and the programs, in the scratch folder of a test class."""
    case.folder, case.has_mpi_4 = scratch_folder(case), True
    case.library = case.folder / "libtutti_mpi.so"
    flags = ["-isystem", mpi / "include", f"-L{mpi}/lib", "-Wl,--allow-shlib-undefined", "-lmpi", *flags]
    library = ["-shared", "-fPIC", "-Wall", "-Wextra", "-Wno-missing-field-initializers", "-Werror", "-D_GNU_SOURCE",
               f"-I{SOURCE}/api", *(SOURCE / "api/mpi").glob("*.c"), f"-L{LIB}", "-lucc", f"-Wl,-rpath,{LIB}"]
    builds = {case.library.name: library, "collectives": [COLLECTIVES], "semantics": [*SEMANTICS, fortran]} | more
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: run("cc", *builds[name], *flags, "-o", case.folder / name), builds))


class OpenMpi5(UnderOpenMpi, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        mpi = peer("ompi")
        cls.mpirun = mpi / "bin/mpirun"
        build_for(cls, mpi, "-lmpi_usempif08", f"-Wl,-rpath,{mpi}/lib")


class OnMpichInterface(UnderAnyMpi):
    """One build serves MPICH and Intel MPI, whose runtime package has no headers."""

    @classmethod
    def setUpClass(cls):
        cls.mpi = peer(cls.name)
        build_for(cls, peer("mpich"), "-lmpifort", large=[COLLECTIVES, "-DLARGE_COUNTS"])

    def launch(self, ranks, settings, *command):
        exports = [word for name, value in settings.items() for word in ("-genv", name, value)]
        environment = {"LD_LIBRARY_PATH": self.mpi / "lib", "PATH": f"{self.mpi}/bin:{os.environ['PATH']}",
                       "I_MPI_ROOT": self.mpi, "I_MPI_FABRICS": "shm"}
        return run(self.mpi / "bin/mpiexec", "-n", ranks, *exports, *command, env=environment)

    def test_large_count_forms(self):
        self.check_collectives(2, "large", "derived")


class Mpich(OnMpichInterface, unittest.TestCase):
    name = "mpich"

    def test_teams_that_come_and_go(self):
        self.assertEqual(self.check_scenarios(2, "freed"), {})


class IntelMpi(OnMpichInterface, unittest.TestCase):
    name = "impi"


if __name__ == "__main__":
    main()
