"""Real processes on fake hosts, started by mpirun through PMIx."""
import os
import re
import unittest

from support import BIN, LIB, SKIPPED, SOURCE, main, peer, run, scratch_folder, system_mpirun

FAKE_HOSTS = SOURCE / "test/hosts/fake_hosts"
# The ranks on each host, and what --map-by is given.
UNEQUAL, ROUND_ROBIN = ("3,2", "slot"), ("2,2,2,2", "node")


def setUpModule():
    probe = run(FAKE_HOSTS, "1", "true", status=None)
    if probe.returncode == SKIPPED:
        raise unittest.SkipTest(probe.stderr.strip())


def launch(mpirun, placement, *command):
    return run(FAKE_HOSTS, placement[0], mpirun, "--map-by", placement[1], *command,
               timeout=800 if "FAKE_HOSTS_LINK" in os.environ else 100)


class Script(unittest.TestCase):
    def test_ranks_land_on_their_hosts(self):
        for placement, hosts in [(UNEQUAL, "11122"), (ROUND_ROBIN, "12341234")]:
            lines = launch(system_mpirun(), placement, "sh", "-c", "echo $PMIX_RANK $(hostname)").stdout.splitlines()
            self.assertEqual(sorted(lines), [f"{rank} host{host}" for rank, host in enumerate(hosts)])

    def test_hosts_share_no_memory(self):
        look = "'touch /dev/shm/$(hostname); ls /dev/shm; readlink /proc/self/ns/ipc'"
        words = run(FAKE_HOSTS, "1,1", "sh", "-c", f"on_host host1 {look}; on_host host2 {look}").stdout.split()
        self.assertEqual(words[::2], ["host1", "host2"])
        self.assertNotEqual(words[1], words[3])

    def test_ends_with_its_command(self):
        # A process that lived on would keep the output open, and the run would time out.
        run(FAKE_HOSTS, "1", "sh", "-c", "on_host host1 sleep 60 & exit 3", status=3, timeout=20)


class Suite(unittest.TestCase):
    def check(self, placement, tests):
        ranks = sum(map(int, placement[0].split(",")))
        out = launch(system_mpirun(), placement, BIN / "conformance", "--launched", "--gtest_brief=1",
                     "--gtest_color=no", f"--gtest_filter={tests}").stdout
        self.assertEqual(len(re.findall(r"\[  PASSED  \] [1-9]", out)), ranks, out)

    def test_two_unequal_hosts(self):
        # Whether a call allocates depends, between processes, on how far one rank runs ahead of another.
        self.check(UNEQUAL, "-Large.*:Memory.*")

    def test_four_hosts_in_turn(self):
        self.check(ROUND_ROBIN, "Collectives.*:Reductions.*:Tags.*:ActiveSets.*:Property.*")


class FasterNetwork(unittest.TestCase):
    """UCX has only TCP here. An empty folder in each host's sysfs stands for an adapter that only the MPI drives."""

    ADAPTER = ("mkdir /dev/shm/net && mount --bind /sys/class/net /dev/shm/net && mount -t tmpfs tmpfs /sys/class && "
               "mkdir -p /sys/class/net /sys/class/cxi/cxi0 && mount --bind /dev/shm/net /sys/class/net")

    def uses_the_mpis_messages(self, hosts_with_adapter, *settings):
        client = scratch_folder(type(self)) / "client"
        run("mpicc.openmpi", SOURCE / "test/clients/mpi_collectives.c", "-o", client)
        script = "".join(f"on_host host{host} '{self.ADAPTER}' && " for host in hosts_with_adapter) + 'exec "$@"'
        result = run(FAKE_HOSTS, "2,1", "sh", "-c", script, "sh", system_mpirun(), "--mca", "pml", "ob1", "env",
                     f"LD_PRELOAD={LIB / 'libtutti_mpi.so'}", "TUTTI_MPI_REPORT=y", "UCC_LOG_LEVEL=info", *settings,
                     client, "blocking")
        self.assertIn("all results are right", result.stdout)
        self.assertIn("tutti_mpi: 0 calls went to the MPI", result.stderr)
        return "tl/mpi joins the ranks" in result.stdout

    def test_the_link_follows_the_adapters(self):
        self.assertTrue(self.uses_the_mpis_messages([1, 2]))
        self.assertFalse(self.uses_the_mpis_messages([1]))
        self.assertFalse(self.uses_the_mpis_messages([1, 2], "UCC_TLS=^mpi"))


class Check(unittest.TestCase):
    def test_names_the_links_of_a_slow_host(self):
        script = 'on_host host4 tc qdisc add dev net0 root tbf rate 400mbit burst 64k latency 50ms && exec "$@"'
        result = run(FAKE_HOSTS, "1,1,1,1,1", "sh", "-c", script, "sh", system_mpirun(), "--mca", "pml", "ob1",
                     BIN / "tutti_exec", "--report", BIN / "tutti_check")
        self.assertIn("all results are right", result.stdout)
        self.assertIn("5 links between 5 hosts", result.stdout)
        self.assertIn("tutti_mpi: 0 calls went to the MPI", result.stderr)
        self.assertRegex(result.stdout, "SLOW: host4 to host5")


class OpenMpi(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.bin, cls.client = peer("ompi") / "bin", scratch_folder(cls) / "client"
        run(cls.bin / "mpicc", "-O1", SOURCE / "test/clients/mpi_collectives.c", "-o", cls.client,
            env={"OMPI_CC": "cc"})

    def check(self, placement):
        result = launch(self.bin / "mpirun", placement,
                        "--mca", "coll_ucc_enable", 1, "--mca", "coll_ucc_priority", 100,
                        "--mca", "coll_ucc_verbose", 3, "--mca", "btl", "self,sm,tcp", "-x", "UCC_COLL_TRACE=info",
                        "-x", f"LD_PRELOAD={LIB / 'libucc.so.1'}", self.client)
        self.assertIn("all results are right", result.stdout)
        self.assertEqual(re.findall(r".*(?:running fallback|Error).*", result.stderr)[:5], [])
        for name in "allgather allgatherv allreduce alltoall alltoallv barrier bcast reduce reduce_scatter".split():
            self.assertTrue(re.search(rf"\b{name}\b.*cl/hier", result.stdout), f"cl/hier ran no {name}")

    def test_two_unequal_hosts(self):
        self.check(UNEQUAL)

    def test_four_hosts_in_turn(self):
        self.check(ROUND_ROBIN)

    def test_each_byte_crosses_a_link_as_seldom_as_it_can(self):
        table = run(SOURCE / "tools/bench/links", LIB / "libucc.so.1", "--peers", "--hosts", 4,
                    "--placements", "round-robin", "--calls", 1).stdout
        excess = [float(ratio) for ratio in re.findall(r"round-robin +([\d.]+)", table)]
        self.assertEqual([1 <= ratio <= 1.1 for ratio in excess], [True, True], table)


if __name__ == "__main__":
    main()
