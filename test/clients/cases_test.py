"""What an MPI's application sees of rare calls, of failures and of outages."""
import re
import sys
import unittest

from support import LIB, MPIRUN_OPTIONS, SKIPPED, SOURCE, ULFM_OPTIONS, main, peer, run, scratch_folder, system_mpirun

HERE, FAKE_HOSTS = SOURCE / "test/clients", SOURCE / "test/hosts/fake_hosts"
ENDING = "tutti: ending process"


def use_tutti(component="coll"):
    return [word for name, value in [("enable", 1), ("priority", 100), ("verbose", 3)]
            for word in ("--mca", f"{component}_ucc_{name}", value)] + ["-x", f"LD_PRELOAD={LIB / 'libucc.so.1'}"]


def verdicts(result):
    return re.findall(r"^(right|WRONG)$", result.stdout, re.MULTILINE)


class Recognition(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = scratch_folder(cls)
        for name in "IS_MPI", "OTHER":
            run("cc", "-shared", "-fPIC", f"-D{name}", HERE / "glue.c", f"-I{SOURCE / 'api'}",
                f"-I{LIB.parent / 'api'}", LIB / "libucc.so.1", f"-Wl,-rpath,{LIB}", "-o", cls.folder / name)

    def test_only_an_mpi_is_ended_unless_a_setting_says_otherwise(self):
        script = "import ctypes, sys; print('status', ctypes.CDLL(sys.argv[1]).init_without_buffer())"
        for library, settings, ends in [("IS_MPI", {}, True), ("OTHER", {}, False),
                                        ("IS_MPI", {"UCC_ON_FAILURE": "return"}, False),
                                        ("OTHER", {"UCC_ON_FAILURE": "exit"}, True),
                                        ("IS_MPI", {"UCC_CLIENT": "checked_mpi"}, False),
                                        ("OTHER", {"UCC_CLIENT": "mpi"}, True)]:
            with self.subTest(library=library, settings=settings):
                result = run(sys.executable, "-c", script, self.folder / library, env=settings, status=int(ends))
                self.assertIn("the src buffer is NULL", result.stdout)
                self.assertEqual((ENDING in result.stderr, "status -3" in result.stdout), (ends, not ends))


class WithOpenMpi(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.bin, cls.folder = peer("ompi") / "bin", scratch_folder(cls)
        cls.program = cls.folder / "cases"
        run(cls.bin / "mpicc", HERE / "mpi_cases.c", "-o", cls.program, env={"OMPI_CC": "cc"})

    def launch(self, ranks, case, *options, **keywords):
        return run(self.bin / "mpirun", *MPIRUN_OPTIONS, *use_tutti(), "--mca", "btl_tcp_if_include", "lo", *options,
                   "-n", ranks, self.program, case, **keywords)

    def assert_right_in_tutti(self, result, ranks):
        self.assertEqual(verdicts(result), ["right"] * ranks, result.stdout + result.stderr)
        self.assertIn("running ucc", result.stderr)
        self.assertEqual(re.findall(r".*(?:running fallback|Error|tutti ERROR).*", result.stdout + result.stderr), [])


class Cases(WithOpenMpi):
    def test_legal_programs(self):
        for case in "free_while_pending", "negative_displacements", "session_beside_world":
            with self.subTest(case):
                self.assert_right_in_tutti(self.launch(3, case), 3)

    def test_communicators_that_span_jobs_are_left_to_the_mpi(self):
        result = self.launch(2, "spawn", "-x", "UCC_COLL_TRACE=info", env={"LD_PRELOAD": LIB / "libucc.so.1"})
        self.assertEqual(verdicts(result), ["right"] * 4)
        self.assertEqual(result.stdout.count("processes of several jobs"), 4)
        self.assertRegex(result.stdout, r"init allreduce .* of team 0: ")

    def test_a_failure_ends_the_job_with_its_cause(self):
        for case, cause in [("unequal_counts", "disagree on the size"),
                            ("unequal_counts_nonblocking", "disagree on the size"),
                            ("refused_on_one_rank", "the count of src makes 4 bytes")]:
            with self.subTest(case):
                result = self.launch(2, case, status=1)
                self.assertIn(ENDING, result.stderr)
                self.assertIn(cause, result.stdout + result.stderr)
                self.assertNotIn("WRONG", verdicts(result))

    def test_ulfm_reports_a_death_and_the_survivors_go_on(self):
        result = self.launch(3, "survive", *ULFM_OPTIONS, status=None)
        self.assertIn("rank 2 on host", result.stdout)
        self.assertEqual(verdicts(result), ["right"] * 2)
        self.assertEqual(result.stderr.count("finalizing ucc library"), 2)

    def test_ulfm_cannot_report_a_death_in_a_nonblocking_call(self):
        result = self.launch(3, "death_nonblocking", *ULFM_OPTIONS, status=None)
        self.assertIn(ENDING, result.stderr)
        self.assertEqual(verdicts(result), [])

    def test_openshmem_broadcasts_on_a_subset(self):
        run(self.bin / "oshcc", HERE / "shmem_subset.c", "-o", self.folder / "subset",
            env={"OMPI_CC": "cc", "OSHMEM_CC": "cc"})
        result = run(self.bin / "oshrun", *MPIRUN_OPTIONS, *use_tutti("scoll"), "-n", 4, self.folder / "subset")
        self.assertEqual(verdicts(result), ["right"] * 4)
        self.assertEqual(result.stderr.count("running fallback bcast"), 9)


class ShortOutage(WithOpenMpi):
    seconds = 5  # past the 3 s in which ARP, and with it a first connection, gives up

    def cut(self, case, mpirun, *options):
        if run(FAKE_HOSTS, "1", "true", status=None).returncode == SKIPPED:
            self.skipTest("there are no namespaces")
        marks = scratch_folder(type(self))
        result = run(FAKE_HOSTS, "1,1", HERE / "cut_link", marks, self.seconds, mpirun, "--mca", "btl", "self,tcp",
                     "-x", "UCC_STALL_REPORT_DELAY=1s", *options, case, marks, timeout=200)
        self.assertTrue(case == "idle_outage" or "ranks have not arrived" in result.stdout, result.stdout)
        self.assertNotIn("UCX  WARN", result.stdout)
        self.assertLess(result.stdout.index("the link is back"), result.stdout.index("right"))
        return result

    def check_libtutti_mpi(self, case):
        mpirun, program = system_mpirun(), self.folder / "system_cases"
        run("mpicc.openmpi", HERE / "mpi_cases.c", "-o", program)
        result = self.cut(case, mpirun, "-x", f"LD_PRELOAD={LIB / 'libtutti_mpi.so'}", program)
        self.assertEqual(verdicts(result), ["right"] * 2)

    def test_first_connection(self):
        self.assert_right_in_tutti(self.cut("cold_outage", self.bin / "mpirun", *use_tutti(), self.program), 2)

    def test_first_connection_of_libtutti_mpi(self):
        self.check_libtutti_mpi("cold_outage")


class LongOutage(ShortOutage):
    seconds = 35  # past UCX's keepalive, and the default of UCC_TL_UCP_HOST_TIMEOUT

    def test_open_connection(self):
        self.assert_right_in_tutti(self.cut("outage", self.bin / "mpirun", *use_tutti(), self.program), 2)

    def test_idle_connection(self):
        self.assert_right_in_tutti(self.cut("idle_outage", self.bin / "mpirun", *use_tutti(), self.program), 2)

    def test_open_connection_of_libtutti_mpi(self):
        self.check_libtutti_mpi("outage")


if __name__ == "__main__":
    main()
