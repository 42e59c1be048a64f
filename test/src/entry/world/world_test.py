import os
import re
import unittest

from support import LIB, MPIRUN_OPTIONS, SKIPPED, SOURCE, TUTTI_RUN, main, peer, run, system_mpirun

PROGRAM = os.environ["WORLD_PROGRAM"]


def finished(result):
    return sorted((int(rank), int(size)) for rank, size in re.findall(r"rank (\d+) of (\d+) is done", result.stdout))


class Alone(unittest.TestCase):
    def test_is_a_world_of_one(self):
        self.assertEqual(finished(run(PROGRAM, "everything")), [(0, 1)])

    def test_refuses_a_launcher_without_pmix(self):
        for variables in [{"PMI_SIZE": 4}, {"PMI_PORT": "host:1"}, {"SLURM_STEP_NUM_TASKS": 2}, {"PALS_RANKID": 0},
                          {"WORLD_SIZE": 2, "RANK": 0}, {"FLUX_JOB_SIZE": 2, "FLUX_TASK_RANK": 0},
                          {"MV2_COMM_WORLD_SIZE": 2}]:
            name, value = next(iter(variables.items()))
            self.assertIn(f"{name} is {value}", run(PROGRAM, env=variables, status=3).stdout)
            self.assertEqual(finished(run(PROGRAM, env=variables | {"TUTTI_SIZE": 1})), [(0, 1)])

    def test_one_rank_or_a_batch_script_is_no_reason_to_refuse(self):
        for variables in [{"PMI_SIZE": 1, "PMI_RANK": 0}, {"WORLD_SIZE": 1, "RANK": 0}, {"RANK": 3},
                          {"SLURM_NTASKS": 8, "SLURM_PROCID": 0}]:
            self.assertEqual(finished(run(PROGRAM, env=variables)), [(0, 1)])

    def test_refuses_a_damaged_environment(self):
        for rank, socket, cause in [(2, "0:1", "not as tutti_run"), (0, "x", "not as tutti_run"), (0, "0:1", "closed")]:
            environment = {"TUTTI_RANK": rank, "TUTTI_SIZE": 2, "TUTTI_RUN_SOCKET": socket}
            self.assertIn(cause, run(PROGRAM, env=environment, status=3).stdout)

    def test_the_library_links_no_launcher(self):
        needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", LIB / "libucc.so.1").stdout)
        self.assertIn("libc.so.6", needed)
        self.assertEqual([name for name in needed if re.search("pmi|mpi|ucp|ucs|hwloc", name)], [])

    def test_the_example_is_short(self):
        self.assertLessEqual(len((SOURCE / "docs/examples/allreduce.c").read_text().splitlines()), 25)


class UnderAnyLauncher:
    def launch(self, ranks, *command, survive=False, status=0):
        raise NotImplementedError

    def test_joins_all_ranks(self):
        self.assertEqual(finished(self.launch(3, PROGRAM, "everything")), [(0, 3), (1, 3), (2, 3)])

    def test_may_exit_without_destroying(self):
        self.assertEqual(finished(self.launch(2, PROGRAM, "no-destroy")), [(0, 2), (1, 2)])

    def test_closed_descriptors_stay_closed(self):
        for transport in ("shm", "ucp"):
            self.launch(2, "env", f"UCC_TLS={transport}", "sh", "-c", 'exec "$0" closed <&- >&- 2>&-', PROGRAM)

    def test_lengths_must_agree(self):
        self.assertIn("another length", self.launch(2, PROGRAM, "lengths").stdout)

    def test_an_exchange_fails_when_a_rank_is_killed(self):
        result = self.launch(3, PROGRAM, "kill", survive=True, status=None)
        self.assertEqual(finished(result), [(0, 3), (2, 3)], result)
        self.assertIn("died or left", result.stdout)

    def test_an_exchange_fails_when_a_rank_has_left(self):
        result = self.launch(3, PROGRAM, "leave")
        self.assertEqual(len(finished(result)), 3)
        self.assertIn("died or left", result.stdout)


class UnderTuttiRun(UnderAnyLauncher, unittest.TestCase):
    def launch(self, ranks, *command, survive=False, status=0):
        return run(TUTTI_RUN, "-n", ranks, *(["--keep-going"] if survive else []), *command, status=status)

    def test_creation_fails_when_a_rank_never_comes(self):
        result = self.launch(3, "sh", "-c", '[ $TUTTI_RANK = 2 ] || exec "$0"', PROGRAM, status=3)
        self.assertIn("rank 2 has died or left", result.stdout)

    def test_programs_may_follow_one_another(self):
        self.assertEqual(len(finished(self.launch(2, "sh", "-c", '"$0" && "$0"', PROGRAM))), 4)

    def test_its_own_closed_descriptors_stay_closed(self):
        run("sh", "-c", 'exec "$0" -n 1 "$1" closed <&- >&- 2>&-', TUTTI_RUN, PROGRAM)

    def test_many_ranks(self):
        self.assertEqual(finished(self.launch(24, PROGRAM)), [(rank, 24) for rank in range(24)])


class UnderSystemMpirun(UnderAnyLauncher, unittest.TestCase):
    def launch(self, ranks, *command, survive=False, status=0):
        return run(system_mpirun(), *MPIRUN_OPTIONS, *(["--enable-recovery"] if survive else []), "-n", ranks,
                   *command, status=status, timeout=20)

    def test_refuses_the_ranks_of_a_torchrun_within_one_task(self):
        result = self.launch(1, "env", "RANK=1", "WORLD_SIZE=2", PROGRAM, status=3)
        self.assertIn("WORLD_SIZE is 2", result.stdout)


class UnderCondaMpirun(UnderAnyLauncher, unittest.TestCase):
    def launch(self, ranks, *command, survive=False, status=0):
        recover = ["--runtime-options", "recoverable"] if survive else []
        return run(peer("ompi") / "bin/mpirun", *MPIRUN_OPTIONS, *recover, "-n", ranks, *command, status=status,
                   timeout=20)


class AcrossHosts(unittest.TestCase):
    def test_joins_all_ranks(self):
        """This mpirun also offers the other hosts its own libucc.so.1."""
        result = run(SOURCE / "test/hosts/fake_hosts", "2,1", peer("ompi") / "bin/mpirun", *MPIRUN_OPTIONS, PROGRAM,
                     "everything", status=None)
        if result.returncode == SKIPPED:
            self.skipTest(result.stderr)
        self.assertEqual((result.returncode, finished(result)), (0, [(0, 3), (1, 3), (2, 3)]), result)


if __name__ == "__main__":
    main()
