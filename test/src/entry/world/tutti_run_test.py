import os
import select
import signal
import subprocess
import unittest
from pathlib import Path

from support import TUTTI_RUN, main, run


def shell(ranks, script, *options, **keywords):
    return run(TUTTI_RUN, "-n", ranks, *options, "sh", "-c", script, **keywords)


class Starting(unittest.TestCase):
    def test_each_rank_knows_itself(self):
        self.assertEqual(sorted(shell(3, "echo $TUTTI_RANK/$TUTTI_SIZE").stdout.split()), ["0/3", "1/3", "2/3"])

    def test_spellings_of_the_count(self):
        for words in ["-n2"], ["-np", 2], ["--ranks=2"], ["-kn", 2]:
            self.assertEqual(run(TUTTI_RUN, *words, "echo", "x").stdout, "x\nx\n")

    def test_arguments_reach_the_program_untouched(self):
        self.assertEqual(run(TUTTI_RUN, "-n", 1, "printf", "[%s]", "-n", "$a b", "--help").stdout, "[-n][$a b][--help]")

    def test_only_rank_0_reads_the_input(self):
        self.assertEqual(shell(3, 'sed "s/^/$TUTTI_RANK /"', text="word\n").stdout, "0 word\n")

    def test_ranks_have_no_signal_blocked(self):
        self.assertEqual(run(TUTTI_RUN, "-n", 1, "grep", "SigBlk", "/proc/self/status").stdout.split()[1], "0" * 16)

    def test_more_ranks_than_the_soft_limit_of_files(self):
        result = run("sh", "-c", 'ulimit -S -n 40 && exec "$0" -n 60 sh -c "ulimit -S -n"', TUTTI_RUN)
        self.assertEqual(result.stdout.split(), ["40"] * 60)

    def test_mistakes_are_named_once(self):
        for words, status, cause in [(["true"], 125, "-n RANKS is missing"), (["-n", 2], 125, "program is missing"),
                                     (["-n", 0, "true"], 125, "'0'"), (["-n", "2x", "true"], 125, "'2x'"),
                                     (["-n", 3, "./no-such-program"], 127, "no-such-program"),
                                     (["-n", 3, "/"], 126, "cannot run /")]:
            self.assertEqual(run(TUTTI_RUN, *words, status=status).stderr.count(cause), 1, words)

    def test_help(self):
        self.assertIn("--keep-going", run(TUTTI_RUN, "--help").stdout)


class Binding(unittest.TestCase):
    ours = os.sched_getaffinity(0)

    def masks(self, ranks, *options):
        lines = shell(ranks, "grep Cpus_allowed: /proc/self/status", *options).stdout.splitlines()
        masks = [int(line.split()[1].replace(",", ""), 16) for line in lines]
        return [{cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1} for mask in masks]

    def test_ranks_that_fit_share_out_the_cores(self):
        for ranks in {1, min(2, len(self.ours)), len(self.ours)}:
            self.assertEqual(sorted(cpu for mask in self.masks(ranks) for cpu in mask), sorted(self.ours))

    def test_other_ranks_stay_unbound(self):
        self.assertEqual(self.masks(len(self.ours) + 1), [self.ours] * (len(self.ours) + 1))
        self.assertEqual(self.masks(2, "--no-bind"), [self.ours] * 2)


class Failing(unittest.TestCase):
    def test_the_first_failure_ends_the_job(self):
        result = shell(3, "[ $TUTTI_RANK = 1 ] && exit 7; exec sleep 1000", status=7)
        self.assertEqual(result.stderr, "tutti_run: rank 1 exited with status 7\n")

    def test_a_rank_that_ignores_the_end_is_killed(self):
        result = shell(2, "[ $TUTTI_RANK = 1 ] && kill -USR1 $$; trap '' TERM; sleep 1000", status=128 + signal.SIGUSR1)
        self.assertIn("rank 1 was ended by signal", result.stderr)

    def test_survivors_may_keep_going(self):
        script = "[ $TUTTI_RANK = 0 ] && kill -KILL $$; sleep 0.7; echo survived"
        self.assertEqual(shell(3, script, "--keep-going").stdout.split(), ["survived"] * 2)

    def test_keeping_going_hides_no_other_failure(self):
        shell(2, "exit $((TUTTI_RANK * 5))", "-k", status=5)
        shell(2, "kill -KILL $$", "-k", status=128 + signal.SIGKILL)


class RunningJob(unittest.TestCase):
    """Two ranks, each with a child in a session of its own."""

    def setUp(self):
        script = "trap 'echo usr1' USR1; setsid sleep 100 & echo $PPID $$ $!; while ! wait; do :; done"
        self.job = subprocess.Popen([TUTTI_RUN, "-n", "2", "sh", "-c", script], stdout=subprocess.PIPE,
                                    stderr=subprocess.DEVNULL, text=True)
        self.addCleanup(self.job.communicate)
        self.addCleanup(self.job.kill)
        processes = [int(word) for _ in range(2) for word in self.job.stdout.readline().split()]
        self.supervisor = processes[0]
        self.handles = [os.pidfd_open(process) for process in processes]

    def assert_nothing_is_left(self, status):
        self.assertEqual(self.job.wait(10), status)
        for handle in self.handles:
            self.assertTrue(select.select([handle], [], [], 10)[0])
            os.close(handle)

    def test_signals_are_passed_on(self):
        self.job.send_signal(signal.SIGUSR1)
        self.assertEqual([self.job.stdout.readline() for _ in range(2)], ["usr1\n"] * 2)
        self.job.terminate()
        self.assert_nothing_is_left(128 + signal.SIGTERM)

    def test_killing_it_ends_everything(self):
        self.job.kill()
        self.assert_nothing_is_left(-signal.SIGKILL)

    def test_killing_its_supervisor_ends_everything(self):
        os.kill(self.supervisor, signal.SIGKILL)
        self.assert_nothing_is_left(128 + signal.SIGKILL)

    def test_its_only_sockets_are_nameless_pairs(self):
        links = [os.readlink(path) for process in (self.job.pid, self.supervisor)
                 for path in Path(f"/proc/{process}/fd").iterdir() if int(path.name) > 2]
        sockets = [link[8:-1] for link in links if link.startswith("socket:")]
        nameless = {row[6] for row in map(str.split, Path("/proc/net/unix").read_text().splitlines()) if len(row) == 7}
        self.assertGreaterEqual(len(sockets), 2)
        self.assertLessEqual(set(sockets), nameless)


if __name__ == "__main__":
    main()
