"""Installs the package with pip into conda-forge's PyTorch, and runs the other files here under torchrun."""
import os
import shlex
import shutil
import unittest
from pathlib import Path

from support import LIB, SKIPPED, SOURCE, main, peer, run, scratch_folder

SITE = Path(os.environ.get("TEST_TORCH_SITE", LIB.parent / "torch-site"))
JOB = Path(__file__).with_name("job.py")


def install(source, site, *options, build_type="Release"):
    shutil.rmtree(site, ignore_errors=True)
    run(peer("torch") / "bin/python", "-m", "pip", "install", "--no-cache-dir", "--target", site, *options, source,
        env={"CMAKE_ARGS": f"-DTUTTI_WERROR=ON -DTUTTI_CUDA=OFF -DCMAKE_BUILD_TYPE={build_type}"}, timeout=1000)


class Case(unittest.TestCase):
    def setUp(self):
        self.bin = peer("torch") / "bin"

    def job(self, command, ranks, site=SITE, **settings):
        environment = {"PYTHONPATH": site, "OMP_NUM_THREADS": 1, "GLOO_SOCKET_IFNAME": "lo",
                       "PYTHONDONTWRITEBYTECODE": 1}
        result = run(*command, env=environment | settings, status=None, timeout=280)
        if result.returncode == SKIPPED:
            self.skipTest(result.stderr)
        self.assertEqual(result.returncode, 0, result.stdout[-3000:] + result.stderr[-9000:])
        for rank in range(ranks):
            self.assertIn(f"rank {rank} passed", result.stdout)
        return result.stdout

    def torchrun(self, ranks, *tests, options=(), site=SITE):
        launcher = [self.bin / "torchrun", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0",
                    "--local-addr=127.0.0.1", f"--nproc-per-node={ranks}", *options]
        return self.job([*launcher, JOB, *tests], ranks, site)


class Install(Case):
    def test_from_a_source_package(self):
        folder = scratch_folder(type(self))
        run(self.bin / "python", "setup.py", "-q", "egg_info", "--egg-base", folder, "sdist", "--dist-dir", folder,
            cwd=SOURCE)
        # Without optimisation it builds in half the time.
        install(next(folder.glob("*.tar.gz")), SITE, "--no-build-isolation", "--no-index", build_type="None")
        self.assertTrue((SITE / "tutti_torch/lib/libucc.so.1").is_file())


class OneHost(Case):
    def test_two_ranks(self):
        self.torchrun(2, "behaviour", "failures.Errors", "operations", "training", "lifecycle")

    def test_three_ranks_after_a_death_and_a_restart(self):
        output = self.torchrun(3, "failures", "operations", "behaviour.Groups", "behaviour.Tags",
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
