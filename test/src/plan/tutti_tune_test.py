import re
import unittest

from support import BIN, TUTTI_RUN, main, run, scratch_folder

TUNE = BIN / "tutti_tune"


def tune(*options, ranks=2, **keywords):
    return run(TUTTI_RUN, "-n", ranks, TUNE, "--time", "10us", *options, **keywords)


class TuttiTune(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = scratch_folder(cls)

    def algorithm_run(self, config, collective, count, ranks):
        settings = {"UCC_CONFIG_FILE": config, "UCC_TLS": "ucp,self", "UCC_COLL_TRACE": "info",
                    "UCC_TL_UCP_LATENCY": "1s"}
        result = run(TUTTI_RUN, "-n", ranks, BIN / "ucc_perftest", "-c", collective, "-b", count, "-e", count, "-n", 1,
                     "-w", 0, env=settings)
        self.assertNotRegex(result.stdout, "tutti (WARN|ERROR)")
        return re.search(rf"\b{collective}\b.*tl/ucp/(\w+)", result.stdout)[1]

    def test_its_file_reads_back_for_each_team_size(self):
        config = self.folder / "both.conf"
        result = tune("--max-bytes", "1k", "--output", config)
        self.assertIn("100%", result.stderr)
        self.assertRegex(result.stdout, r"within 15% of the best algorithm in \d+ of 54 cells")
        tune("--max-bytes", 16, "--collectives", "bcast,Reduce", "--append", "--output", config, ranks=3)
        text = config.read_text()
        self.assertEqual(re.findall(r"^\[.*", text, re.M), ["[team_size=2 nnodes=1]", "[team_size=3 nnodes=1]"])

        # Whichever algorithms won, put in their place two that the model would not choose.
        text = re.sub(r"(bcast:0-\d+:\[2\]:@)\w+", r"\1sag_knomial", text)
        config.write_text(re.sub(r"(bcast:0-\d+:\[3\]:@)\w+", r"\1dbt", text))
        self.assertEqual(self.algorithm_run(config, "bcast", 1, 2), "sag_knomial")
        self.assertEqual(self.algorithm_run(config, "bcast", 1, 3), "dbt")
        self.assertEqual(self.algorithm_run(config, "bcast", 1, 4), "knomial")

    def test_one_rank_on_each_host_tunes_all_teams_on_so_many_hosts(self):
        config = self.folder / "hosts.conf"
        run(TUTTI_RUN, "-n", 2, "sh", "-c", 'UCC_HOST_NAME=host$$ exec "$@"', "sh", TUNE, "-c", "barrier", "-t", "10us",
            "-o", config)
        self.assertRegex(config.read_text(), r"\n\[nnodes=2\]\nUCC_TL_UCP_TUNE=barrier:0-0:\[2\]:@\w+\n$")

    def test_it_refuses_bad_use_before_timing_anything(self):
        self.assertIn("--max-bytes", run(TUNE, "--help").stdout)
        self.assertIn("one rank has nothing to tune", run(TUNE, status=1, cwd=self.folder).stderr)
        self.assertIn('"fanin" is no collective that can be tuned', run(TUNE, "-c", "fanin", status=2).stderr)
        self.assertIn("--max-bytes takes a size", run(TUNE, "-e", "lots", status=2).stderr)
        refusal = tune("-o", self.folder / "absent/ucc.conf", status=1).stderr
        self.assertIn("cannot write", refusal)
        self.assertNotIn("%", refusal)


if __name__ == "__main__":
    main()
