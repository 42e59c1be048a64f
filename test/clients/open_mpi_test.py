"""A stock Open MPI 5, with our library preloaded over its own and no other change."""
import re
import unittest
from collections import Counter

from support import LIB, MPIRUN_OPTIONS, SOURCE, main, peer, run, scratch_folder

LIBRARY = LIB / "libucc.so.1"
COLLECTIVES = """barrier bcast reduce allreduce allgather allgatherv alltoall alltoallv gather gatherv scatter scatterv
                 reduce_scatter reduce_scatter_block""".split()


class Client:
    """Open MPI runs its own collectives when ours refuse or fail to start, so each run must prove itself."""

    @classmethod
    def setUpClass(cls):
        cls.bin, cls.folder = peer("ompi") / "bin", scratch_folder(cls)
        run(cls.bin / cls.compiler, "-O1", SOURCE / "test/clients" / cls.source, "-o", cls.folder / "client",
            env={"OMPI_CC": "cc", "OSHMEM_CC": "cc"})

    def check(self, ranks, *options):
        settings = [word for name, value in [("enable", 1), ("priority", 100), ("verbose", 3)]
                    for word in ("--mca", f"{self.component}_ucc_{name}", value)]
        result = run(self.bin / self.launcher, *MPIRUN_OPTIONS, *settings, "--mca", "btl", "self,sm", "--tag-output",
                     "-x", f"LD_PRELOAD={LIBRARY}", "-x", "UCC_COLL_TRACE=info", *options, "-n", ranks,
                     self.folder / "client")
        self.assertIn("all results are right", result.stdout)
        self.assertEqual(re.findall(r".*(?:running fallback|Error).*", result.stderr)[:5], [])
        on_rank_0 = Counter(re.findall(r",0\]<stderr>.*_ucc_(\w+)\(\) +running ucc", result.stderr))
        self.assertGreaterEqual(on_rank_0.total(), int(re.search(r"calls (\d+)", result.stdout)[1]))
        self.assertEqual(set(self.offloaded) - set(on_rank_0), set())
        return result.stdout

    def test_shared_memory(self):
        trace = self.check(4)
        self.assertIn("shm", trace)  # which UCC's own library does not have
        self.assertNotIn("ucp", trace)

    def test_the_mpis_own_ucx(self):
        trace = self.check(3, "-x", "UCC_TLS=ucp,self")
        self.assertIn("ucp", trace)
        self.assertNotIn("shm", trace)


class Mpi(Client, unittest.TestCase):
    compiler, launcher, component, source = "mpicc", "mpirun", "coll", "mpi_collectives.c"
    offloaded = COLLECTIVES + ["i" + name for name in COLLECTIVES]

    def test_beside_the_mpis_use_of_ucx(self):
        self.check(2, "-x", "UCC_TLS=ucp,self", "--mca", "pml", "ucx", "--mca", "pml_ucx_tls", "any",
                   "--mca", "pml_ucx_devices", "any")


class OpenShmem(Client, unittest.TestCase):
    compiler, launcher, component, source = "oshcc", "oshrun", "scoll", "shmem_collectives.c"
    offloaded = ["barrier", "broadcast", "collect", "reduce", "alltoall"]


if __name__ == "__main__":
    main()
