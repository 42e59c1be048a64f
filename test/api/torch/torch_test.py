"""Installs the package with pip into conda-forge's PyTorch, and runs the other files here under torchrun."""
import os
import re
import shlex
import shutil
import sys
import unittest
from pathlib import Path

from support import LIB, SKIPPED, SOURCE, main, peer, run, scratch_folder

SITE = Path(os.environ.get("TEST_TORCH_SITE", LIB.parent / "torch-site"))
HERE = Path(__file__).parent
JOB = HERE / "job.py"


def install(source, site, *options, build_type="Release"):
    shutil.rmtree(site, ignore_errors=True)
    run(peer("torch") / "bin/python", "-m", "pip", "install", "--no-cache-dir", "--target", site, *options, source,
        env={"CMAKE_ARGS": f"-DTUTTI_WERROR=ON -DCMAKE_BUILD_TYPE={build_type}"}, timeout=1000)


class Case(unittest.TestCase):
    def setUp(self):
        self.bin = peer("torch") / "bin"

    def job(self, command, ranks, site=SITE, **settings):
        environment = {"PYTHONPATH": site, "OMP_NUM_THREADS": 1, "GLOO_SOCKET_IFNAME": "lo",
                       "PYTHONDONTWRITEBYTECODE": 1, "UCC_PORT_HOST": "localhost",
                       "DDP_DISABLE_COMM_MEM": 0}
        result = run(*command, env=environment | settings, status=None, timeout=280)
        if result.returncode == SKIPPED:
            self.skipTest(result.stderr)
        self.assertEqual(result.returncode, 0, result.stdout[-3000:] + result.stderr[-9000:])
        for rank in range(ranks):
            self.assertIn(f"rank {rank} passed", result.stdout)
        return result.stdout

    def torchrun(self, ranks, *tests, options=(), site=SITE, program=JOB, **settings):
        launcher = [self.bin / "torchrun", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0",
                    "--local-addr=127.0.0.1", f"--nproc-per-node={ranks}", *options]
        return self.job([*launcher, program, *tests], ranks, site, **settings)

    def run_pytorchs_own_tests(self, site):
        environment = {"PYTHONPATH": site, "OMP_NUM_THREADS": 1, "GLOO_SOCKET_IFNAME": "lo"}
        print(run(self.bin / "python", HERE / "pytorch_suite.py", env=environment, timeout=3000).stdout)


class Install(Case):
    def test_from_a_source_package(self):
        folder = scratch_folder(type(self))
        run(self.bin / "python", "setup.py", "-q", "egg_info", "--egg-base", folder, "sdist", "--dist-dir", folder,
            cwd=SOURCE)
        # Without optimisation it builds in half the time.
        install(next(folder.glob("*.tar.gz")), SITE, "--no-build-isolation", "--no-index", build_type="None")
        modules = {path.name for path in (SITE / "tutti/lib/tutti").iterdir()}
        self.assertIn("libtutti_ucp.so", modules)
        self.assertNotIn("libtutti_cuda.so", modules)  # this PyTorch has no CUDA
        for extension in SITE.glob("tutti*/_*.so"):
            self.assertNotRegex(run("nm", "--dynamic", "--undefined-only", extension).stdout, r" (ucc|tutti)_")


class OneHost(Case):
    def test_two_ranks(self):
        self.torchrun(2, "behaviour", "interface", "failures.Errors", "operations", "training", "lifecycle")

    def test_in_place_of_gloo_and_beside_ucc(self):
        self.torchrun(2, program=HERE / "replaced.py", TORCH_TUTTI_REPLACE="gloo",
                      TEST_OTHER_UCC=peer("ompi") / "lib/libucc.so.1")

    def test_a_replacement_that_cannot_work_is_refused_at_import(self):
        result = run(self.bin / "python", "-c", "import torch", status=1,
                     env={"PYTHONPATH": SITE, "TORCH_TUTTI_REPLACE": "nccl"})
        self.assertIn("only 'gloo' can be replaced", result.stderr)

    def test_training_goes_on_after_a_death_and_a_return(self):
        self.job([self.bin / "python", HERE / "recovery.py"], 3)

    def test_three_ranks_after_a_death_and_a_restart(self):
        output = self.torchrun(3, "failures", "operations", "interface", "behaviour.Groups", "behaviour.Tags",
                               "behaviour.Messages.test_a_spare_receive_harms_nothing_at_destroy",
                               options=["--max-restarts=1"])
        for survivor in (0, 1):
            self.assertIn(f"rank {survivor} saw the death", output)


class TwoHosts(Case):
    def test_ddp(self):
        def node(rank):
            words = [self.bin / "torchrun", "--nnodes=2", f"--node-rank={rank}", "--master-addr=10.77.0.1", JOB,
                     "training.DataParallel.test_ddp", "behaviour.Process", "behaviour.Messages",
                     "operations.AgainstTheInputs.test_uneven_lists"]
            return f"on_host host{rank + 1} {shlex.quote(shlex.join(map(str, words)))}"

        script = f"{node(1)} & {node(0)} && wait $!"
        self.job([SOURCE / "test/hosts/fake_hosts", "1,1", "sh", "-c", script], 2, GLOO_SOCKET_IFNAME="net0")


class PyTorchsOwn(Case):
    def test_distributed_test(self):
        tools = scratch_folder(type(self))
        run(self.bin / "python", "-m", "pip", "install", "--target", tools, "expecttest")
        self.run_pytorchs_own_tests(f"{SITE}:{tools}")


class Newest(OneHost):
    """The same, and more, with the PyTorch that PyPI has now."""

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(os.environ.get("TEST_NEWEST_TORCH") or scratch_folder(cls))
        run(sys.executable, "-m", "venv", cls.folder)
        pip = [cls.folder / "bin/python", "-m", "pip", "install"]
        run(*pip, "torch", "numpy", "expecttest", "transformers", "accelerate", timeout=3000)
        run(*pip, "--force-reinstall", "--no-cache-dir", SOURCE, env={"CMAKE_ARGS": "-DTUTTI_WERROR=ON"}, timeout=1000)

    def setUp(self):
        self.bin = self.folder / "bin"

    def job(self, command, ranks, site=None, **settings):
        return super().job(command, ranks, "", **settings)

    def test_a_replacement_that_cannot_work_is_refused_at_import(self):
        result = run(self.bin / "python", "-c", "import torch", status=1, env={"TORCH_TUTTI_REPLACE": "mpi"})
        self.assertIn("only 'gloo' can be replaced", result.stderr)

    def test_distributed_test(self):
        self.run_pytorchs_own_tests("")

    def test_hugging_faces_trainer_ends_with_the_weights_that_gloo_gives(self):
        outputs = [self.torchrun(2, program=HERE / "trainer.py", TORCH_TUTTI_REPLACE=name) for name in ("gloo", "")]
        self.assertEqual(len(set(re.findall(r"with weights (\w+)", "".join(outputs)))), 1, outputs)


class OtherRoutes(Case):
    """Each builds everything again, and needs a package index."""

    def check(self, source):
        site = scratch_folder(type(self)) / "site"
        install(source, site)
        self.torchrun(2, "behaviour.Groups", site=site)

    def test_the_checkout(self):
        self.check(SOURCE)

    def test_a_git_url(self):
        self.check(f"git+{SOURCE.as_uri()}")


if __name__ == "__main__":
    main()
