"""ucc_info --live on jobs that are stuck in known ways. stalling_job.c explains the steps that each rank is given."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import unittest

PROGRAM = os.environ["PROGRAM"]


class Live(unittest.TestCase):
    def start(self, *steps, job=os.environ["JOB"]):
        command = [os.environ["RUN"], "-n", str(len(steps)), job, *steps]
        environment = {**os.environ, "UCC_CONFIG_FILE": "", "UCC_LOG_LEVEL": "fatal", "UCX_NET_DEVICES": "lo"}
        job = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        self.addCleanup(job.communicate)
        self.addCleanup(job.terminate)
        lines = sorted(job.stdout.readline().split() for _ in steps)
        self.processes = [int(process) for _, _, process in lines]

    def stop(self, rank):
        os.kill(self.processes[rank], signal.SIGSTOP)
        self.addCleanup(os.kill, self.processes[rank], signal.SIGCONT)

    def teams(self, program=PROGRAM, **options):
        """The world and the second team."""
        teams = json.loads(subprocess.check_output([program, "--live", "--json"], **options))["live"]
        own = [team for team in teams if any(rank["process"] in self.processes for rank in team["ranks"])]
        return sorted(own, key=lambda team: team["team"] == 55)

    def expect(self, *verdicts):
        world, _ = self.teams()
        self.assertEqual(world["verdicts"], list(verdicts))
        return world["ranks"]

    def test_another_tag_beside_a_forked_child(self):
        self.start("bs7f", "bs7", "bs8")
        verdict = "rank 2 has not posted allreduce tag 0x7; it posted tag 0x8"
        ranks = self.expect(verdict)
        self.assertEqual([(each["rank"], each["process"]) for each in ranks], list(enumerate(self.processes)))
        (recent,) = ranks[2]["recent"]
        self.assertEqual(recent, {"name": "barrier number 0", "arguments": "0 bytes", "status": "Success"})
        (pending,) = ranks[2]["pending"]
        self.assertEqual((pending["name"], pending["arguments"]), ("allreduce tag 0x8", "4 bytes, int32 sum"))
        text = subprocess.check_output([PROGRAM, "--live"], text=True)
        self.assertIn(f"of process {self.processes[0]}: {verdict}\n", text)

    def test_names_of_programs_stay_whole(self):
        for name, shown in [("größe", "größe"), ("вычисление-поля", "вычисление-поля"), (b"a\x1b\n\xe9\\", "a???\\")]:
            with tempfile.TemporaryDirectory() as folder:
                link = os.path.join(folder, os.fsdecode(name))
                os.symlink(os.environ["JOB"], link)
                self.start("-", job=link)
                self.assertEqual(self.teams()[0]["ranks"][0]["command"], shown)

    def test_stopped_ranks(self):
        self.start("b", "b", "-")
        self.stop(1)
        self.stop(2)
        ranks = self.expect(
            f"rank 1 has posted barrier number 0, but its process {self.processes[1]} is stopped",
            f"rank 2 has not posted barrier number 0; its process {self.processes[2]} is stopped",
        )
        self.assertEqual([each["stopped"] for each in ranks], [False, True, True])

    def test_deadlock_across_teams(self):
        self.start("b", "o")
        self.expect("rank 1 has not posted barrier number 0; it waits in barrier number 0 on team 55")

    def test_tag_that_was_used_before(self):
        self.start("7s7", "7s")
        self.expect("rank 1 has not posted allreduce tag 0x7 again; its last was tag 0x7, which has ended")

    def test_only_members_of_an_active_set_are_missed(self):
        self.start("p", "-", "-")
        name = "barrier number 0 on the active set (start 0, stride 1, size 2)"
        self.expect(f"rank 1 has not posted {name}; it has nothing pending")

    def test_receive_and_its_missing_send(self):
        self.start("v", "-")
        ranks = self.expect("rank 1 has not posted send tag 0x5 from rank 1 to rank 0; it has nothing pending")
        (pending,) = ranks[0]["pending"]
        self.assertEqual((pending["name"], pending["arguments"]), ("receive tag 0x5 from rank 1 to rank 0", "4 bytes"))

    def test_disagreement_that_the_ranks_have_not_noticed(self):
        self.start("b", "c")
        self.expect("in barrier number 0, ranks 0 and 1 disagree on the collective: barrier and bcast")

    def test_wait_that_later_posts_have_pushed_out(self):
        self.start("7wm", "m")
        self.expect(
            "rank 1 has not posted allreduce tag 0x7 as far back as its journal goes; "
            "its last was barrier number 299, which has ended"
        )

    def test_refused_init(self):
        self.start("b", "x")
        self.expect("the init of barrier number 0 was refused on rank 1")

    def test_rank_that_cannot_be_seen(self):
        self.start("o", "d")
        (verdict,) = self.teams()[1]["verdicts"]
        self.assertRegex(verdict, "^rank 0 waits in barrier number 0, and 1 of its 2 ranks cannot be seen: ")

    def test_rank_that_does_not_call_progress(self):
        self.start("bo", "osb")
        self.expect(
            "all ranks have posted barrier number 0; it is still running, or one of them is not calling progress"
        )

    def test_failed_team(self):
        self.start("ts", "-")
        self.expect("the team has failed on rank 0, whose log has the cause: Timed out")

    def test_job_that_moves_gets_no_verdict(self):
        self.start("r", "r")
        # On a crowded machine it may stand still for one look.
        self.assertTrue(any(self.teams()[0]["verdicts"] == [] for _ in range(20)))

    @unittest.skipUnless(os.geteuid() == 0, "only root can become another user")
    def test_other_users_see_nothing(self):
        self.start("b", "-")
        with tempfile.TemporaryDirectory() as folder:
            os.chmod(folder, 0o755)
            self.assertEqual(self.teams(shutil.copy(PROGRAM, folder), user=65534, group=65534, env={}), [])
        self.assertEqual(len(self.teams()), 2)


if __name__ == "__main__":
    unittest.main()
