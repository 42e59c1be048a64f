"""A flat algorithm on two hosts reaches its neighbours through shared memory, as the bytes on the devices show."""
import unittest

from hosts_test import FAKE_HOSTS, setUpModule  # noqa: F401 (unittest calls it)
from support import BIN, main, run, system_mpirun

COUNT, CALLS = 1 << 20, 4
# UCX gets TCP alone, so whatever it carries within a host shows on that host's loopback device.
RING = {"UCC_CLS": "basic", "UCC_TL_UCP_TUNE": "allreduce:@ring", "UCX_TLS": "tcp"}
SENT = "cat /sys/class/net/net0/statistics/tx_bytes /sys/class/net/lo/statistics/tx_bytes"


def edges_of_ring(hosts):
    """For each host, how many of its ranks send to another host, and how many to their own."""
    edges = list(zip(hosts, hosts[1:] + hosts[0], strict=True))
    return [sum(sender == host and (receiver == host) == stays for sender, receiver in edges)
            for host in "12" for stays in (False, True)]


def measure(hosts, map_by, env):
    """The same four numbers from the devices' counters, in units of what a rank sends to the next."""
    slots = ",".join(str(hosts.count(host)) for host in "12")
    exported = [word for name in RING | env for word in ("-x", name)]
    out = run(FAKE_HOSTS, slots, "sh", "-c", f'"$@" && on_host host1 {SENT} && on_host host2 {SENT}', "sh",
              system_mpirun(), "--map-by", map_by, *exported, BIN / "ucc_perftest", "-c", "allreduce", "-d", "float32",
              "-b", COUNT, "-n", CALLS, "-w", 0, env=RING | env).stdout
    edge = CALLS * 4 * COUNT * 2 * (len(hosts) - 1) / len(hosts)
    return [int(sent) / edge for sent in out.split()[-4:]]


class Ring(unittest.TestCase):
    def check(self, measured, predicted):
        print("measured", [round(each, 3) for each in measured], "predicted", predicted)
        for got, least in zip(measured, predicted, strict=True):
            # Headers, acknowledgements and the start of the job come on top.
            self.assertTrue(least <= got <= 1.1 * least + 0.02, (measured, predicted))

    def test_only_edges_between_hosts_use_the_network(self):
        for hosts, map_by in [("11122", "slot"), ("12121", "node")]:
            leaving = edges_of_ring(hosts)[::2]
            self.check(measure(hosts, map_by, {}), [leaving[0], 0, leaving[1], 0])

    def test_without_our_shared_memory_the_others_use_loopback(self):
        self.check(measure("11122", "slot", {"UCC_TLS": "ucp"}), edges_of_ring("11122"))


if __name__ == "__main__":
    main()
