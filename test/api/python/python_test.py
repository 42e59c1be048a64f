"""The package tutti as torch.install has built it, in a Python that has no PyTorch; and a wheel of it."""
import os
import re
import sys
import unittest
from pathlib import Path

from support import LIB, MPIRUN_OPTIONS, SOURCE, TUTTI_RUN, main, peer, run, scratch_folder

SITE = Path(os.environ.get("TEST_TORCH_SITE", LIB.parent / "torch-site"))
RANKS = Path(__file__).with_name("ranks.py")
ENVIRONMENT = {"PYTHONPATH": SITE, "PYTHONDONTWRITEBYTECODE": 1, "OMP_NUM_THREADS": 1}


class Case(unittest.TestCase):
    def job(self, ranks, *command, **settings):
        output = run(*command, env=ENVIRONMENT | {"TEST_RANKS": ranks} | settings).stdout
        for rank in range(ranks):
            self.assertIn(f"rank {rank} passed", output)


class Package(Case):
    def setUp(self):
        self.python = peer("ompi") / "bin/python"

    def test_under_tutti_run(self):
        self.job(3, TUTTI_RUN, "-n", 3, self.python, RANKS)

    def test_under_mpirun(self):
        self.job(2, peer("ompi") / "bin/mpirun", *MPIRUN_OPTIONS, "-n", 2, self.python, RANKS, "Teams")

    def test_under_torchrun(self):
        self.job(3, peer("torch") / "bin/torchrun", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0",
                 "--local-addr=127.0.0.1", "--nproc-per-node=3", RANKS, "Teams")

    def test_alone(self):
        self.job(1, self.python, RANKS, "Teams.test_the_world_sums")

    def test_training_goes_on_while_ranks_are_killed_and_started_again(self):
        output = run(self.python, SOURCE / "docs/examples/elastic.py", 5, env=ENVIRONMENT).stdout
        self.assertEqual(output.count("from a kill"), 5)
        ends = re.findall(r"weights (\w+), largest error (\S+)", output)
        self.assertEqual((len(ends), len(set(ends))), (4, 1))
        self.assertLess(float(ends[0][1]), 0.01)


class Types(Case):
    def test_mypy_knows_the_methods(self):
        mypy = LIB.parent / "lint-venv/bin/mypy"
        if not mypy.exists():
            self.skipTest("tools/dev/lint has not installed mypy")
        program = scratch_folder(type(self)) / "program.py"
        program.write_text("import tutti\nteam = tutti.world()\nteam.allreduce(bytearray(8), tag=1)\n"
                           "source: int = team.recv(bytearray(8))[0]\nteam.iallreduce(3.5).wait()\n")
        output = run(mypy, "--strict", "--cache-dir=/dev/null", program, env={"PYTHONPATH": SITE}, status=1).stdout
        self.assertRegex(output, r'^\S+:5: error: Argument 1 to "iallreduce" .*"float".*\nFound 1 error')


class Wheel(Case):
    def test_it_needs_no_library_of_the_system_and_no_pytorch(self):
        folder = scratch_folder(type(self))
        run(sys.executable, "-m", "venv", folder)
        run(SOURCE / "tools/wheel", folder / "wheels", env={"PYTHON": folder / "bin/python"}, timeout=900)
        run(folder / "bin/pip", "install", "numpy", *(folder / "wheels").glob("*.whl"), timeout=300)
        settings = {"PYTHONPATH": "", "UCC_TLS": "ucp,self", "UCX_TLS": "tcp", "PATH": "/nowhere"}
        self.job(2, TUTTI_RUN, "-n", 2, folder / "bin/python", RANKS, **settings)
        script = "import tutti; tutti.world().barrier(); print(open('/proc/self/maps').read())"
        maps = run(TUTTI_RUN, "-n", 2, folder / "bin/python", "-c", script, env=settings).stdout
        loaded = set(re.findall(r"/\S+/lib(?:uc[cmpst]|hwloc)\S*", maps))
        self.assertGreaterEqual(len(loaded), 6)
        self.assertEqual([path for path in loaded if not path.startswith(str(folder))], [])


if __name__ == "__main__":
    main()
