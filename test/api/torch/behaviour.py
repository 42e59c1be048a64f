"""Groups, asynchronous work, tags, signals and forks."""
import gc
import os
import random
import resource
import shutil
import signal
import tempfile
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import torch
import torch.distributed as dist
import tutti_torch
from torch.distributed.device_mesh import init_device_mesh

RANK, SIZE = dist.get_rank(), dist.get_world_size()
TOTAL = SIZE * (SIZE + 1) // 2


def mine(length=4, scale=1):
    return torch.full((length,), (RANK + 1.0) * scale)


def thread_names():
    names = []
    for task in os.listdir("/proc/self/task"):
        with open(f"/proc/self/task/{task}/comm") as name:
            names.append(name.read().strip())
    return names


class Case(unittest.TestCase):
    def holds(self, tensor, value):
        self.assertEqual(tensor.unique().tolist(), [value])

    def works(self, group=None):
        dist.all_reduce(tensor := mine(), group=group)
        self.holds(tensor, sum(rank + 1 for rank in dist.get_process_group_ranks(group or dist.group.WORLD)))


class Groups(Case):
    def test_subgroups_share_one_progress_thread(self):
        threads = thread_names().count("tutti-progress")
        for ranks in ([0], [0, SIZE - 1], list(range(1, SIZE)), list(range(SIZE))) * 2:
            group = dist.new_group(ranks)
            if RANK in ranks:
                self.assertEqual(dist.get_backend(group), "tutti")
                self.assertEqual(thread_names().count("tutti-progress"), threads)
                self.works(group)
                dist.broadcast(tensor := mine(), ranks[-1], group)
                self.holds(tensor, ranks[-1] + 1)
                dist.destroy_process_group(group)

    def test_device_mesh(self):
        mesh = init_device_mesh("cpu", (1, SIZE), mesh_dim_names=("outer", "inner"))
        self.works(mesh.get_group("outer"))
        self.works(mesh.get_group("inner"))

    def test_barrier_waits_for_the_last_rank(self):
        time.sleep(0.1 * (RANK == 0))
        arrival = torch.tensor(time.monotonic(), dtype=torch.float64)
        dist.barrier()
        left = time.monotonic()
        dist.broadcast(arrival, 0)
        self.assertGreater(left, arrival.item())

    def test_barrier_waits_for_earlier_collectives_on_every_rank(self):
        # Each rank sums into its own column of one file, which needs a copy back.
        dist.broadcast_object_list(names := [tempfile.mkdtemp() if RANK == 0 else None])
        table = torch.from_file(f"{names[0]}/table", shared=True, size=SIZE << 20).view(-1, SIZE)
        for is_async in (False, True, False):
            dist.barrier()
            table[:, RANK] = RANK + 1
            work = dist.all_reduce(table[:, RANK], async_op=True)
            if is_async:
                [dist.barrier(async_op=True) for _ in range(100)][-1].get_future().wait()
            else:
                dist.barrier()
            self.assertEqual(table[-1].tolist(), [TOTAL] * SIZE)
            self.assertTrue(work.is_completed())
        dist.barrier()
        if RANK == 0:
            shutil.rmtree(names[0])


class Messages(Case):
    def impatient_group(self, rank):
        self.works(group := dist.new_group())
        if RANK == rank:
            group._get_backend(torch.device("cpu")).set_timeout(timedelta(seconds=1))
        return group

    def test_the_timeout_counts_from_the_wait(self):
        group = self.impatient_group(0)
        if RANK == 0:
            works = [dist.irecv(tensor := mine(), 1, group), dist.isend(mine(1 << 22), 1, group)]
            self.assertFalse(works[0].is_completed())
            self.assertRaisesRegex(dist.DistBackendError, "still running", works[0].wait, timedelta(seconds=1.5))
        dist.barrier()
        if RANK == 1:
            dist.send(mine(), 0, group)
            dist.recv(mine(1 << 22), 0, group)
        dist.barrier()
        if RANK == 0:
            for work in works:
                work.wait()
            self.holds(tensor, 2)

    def test_errors_name_a_send_or_a_receive(self):
        groups = self.impatient_group(0), self.impatient_group(1)
        if RANK == 0:
            message = "receive tag 0x7 from rank 1 to rank 0 timed out after 1 s"
            self.assertRaisesRegex(dist.DistBackendError, message, dist.recv, mine(), 1, groups[0], 7)
        if RANK == 1:
            message = "send tag 0x8 from rank 1 to rank 0 timed out after 1 s"
            self.assertRaisesRegex(dist.DistBackendError, message, dist.send, mine(1 << 22), 0, groups[1], 8)
        dist.barrier()

    def test_a_spare_receive_harms_nothing_at_destroy(self):
        self.works(group := dist.new_group())
        spare = dist.irecv(mine(), (RANK - 1) % SIZE, group, 99)
        self.assertRaisesRegex(dist.DistBackendError, "still running", spare.wait, timedelta(milliseconds=1))
        time.sleep(0.6)
        work = dist.all_reduce(tensor := mine(1 << 22), group=group, async_op=True)
        if RANK > 0:
            time.sleep(1.5)  # rank 0 leaves, and this is long enough to notice
            if SIZE > 2:
                other = SIZE - RANK
                send = dist.isend(mine(), other, group)
                dist.recv(theirs := mine(), other, group)
                send.wait()
                self.holds(theirs, other + 1)
        dist.destroy_process_group(group)
        work.wait()
        self.holds(tensor, TOTAL)
        self.assertRaisesRegex(dist.DistBackendError, "has left", spare.wait)

    def test_polling_finds_that_the_sender_has_left(self):
        self.works(group := dist.new_group())
        dist.barrier()
        if RANK == 0:
            work, deadline = dist.irecv(mine(), 1, group), time.monotonic() + 60
            while not work.is_completed():
                self.assertLess(time.monotonic(), deadline)
                time.sleep(0.01)
            self.assertRaisesRegex(dist.DistBackendError, "rank 1 has destroyed .* in receive", work.wait)
        dist.destroy_process_group(group)


class Asynchrony(Case):
    def test_work_advances_while_python_computes(self):
        work = dist.all_reduce(tensor := mine(1 << 22), async_op=True)
        deadline = time.monotonic() + 60
        while not tensor.eq(TOTAL).all():
            self.assertLess(time.monotonic(), deadline)
        work.wait()
        self.assertTrue(work.is_completed())

    def test_work_outlives_its_handle_and_its_tensors(self):
        if RANK == 0:
            dist.isend(mine(1 << 20), 1)
            gc.collect()
            self.holds(torch.full((1 << 20,), -1.0), -1)
        dist.barrier()
        if RANK == 1:
            dist.recv(tensor := mine(1 << 20), 0)
            self.holds(tensor, 1)
        dist.barrier()

    def test_a_callback_may_wait_for_another_future(self):
        def again(done):
            return dist.all_reduce(done.value()[0], async_op=True).get_future().wait()[0]

        time.sleep(0.05 * RANK)
        self.holds(dist.all_reduce(mine(), async_op=True).get_future().then(again).wait(), TOTAL * SIZE)

    def test_waiting_releases_the_gil(self):
        # Rank 1 joins only when a second thread of rank 0 has told it to.
        if RANK == 0:
            (timer := threading.Timer(0.1, dist.send, (mine(), 1))).start()
        if RANK == 1:
            dist.recv(mine(), 0)
        self.works()
        if RANK == 0:
            timer.join()

    def test_idle_and_long_waits_use_little_cpu(self):
        dist.all_reduce(mine(), async_op=True).get_future().wait()
        time.sleep(0.1)
        start = time.process_time()
        time.sleep(0.5)
        self.assertLess(time.process_time() - start, 0.02)
        time.sleep(0.5 * (RANK == 0))
        self.works()
        self.assertLess(time.process_time() - start, 0.15)

    def test_a_wait_that_times_out_may_be_repeated(self):
        if RANK == 0:
            work = dist.irecv(tensor := mine(), 1)
            self.assertRaisesRegex(dist.DistBackendError, "still running", work.wait, timedelta(milliseconds=20))
        dist.barrier()
        if RANK == 1:
            dist.send(mine(), 0)
        if RANK == 0:
            work.wait()
            self.holds(tensor, 2)


class Tags(Case):
    TAGS = [0, 2**64 - 1, *(1 << bit for bit in range(64))]

    def shuffled(self):
        return random.Random(RANK).sample(list(enumerate(self.TAGS, 1)), len(self.TAGS))

    def test_any_order(self):
        started = []
        for scale, tag in self.shuffled():
            with tutti_torch.tagged(tag):
                started.append((scale, dist.all_reduce(mine(scale * 300, scale), async_op=True).get_future()))
        self.works()
        for scale, future in started:
            self.holds(future.wait()[0], TOTAL * scale)

    def test_blocking_calls_from_many_threads(self):
        def gather(numbered):
            scale, tag = numbered
            with tutti_torch.tagged(tag):
                dist.all_gather_into_tensor(everyone := torch.zeros(SIZE), mine(1, scale))
            self.assertEqual(everyone.tolist(), [(rank + 1) * scale for rank in range(SIZE)])

        with ThreadPoolExecutor(len(self.TAGS)) as pool:
            list(pool.map(gather, self.shuffled()))

    def test_sends_never_meet_broadcasts(self):
        with tutti_torch.tagged(2**40):
            if RANK == 0:
                send = dist.isend(mine(4, 5), 1)
            dist.broadcast(tensor := mine(), 0)
            self.holds(tensor, 1)
            if RANK == 1:
                dist.recv(tensor, 0)
                self.holds(tensor, 5)
            if RANK == 0:
                send.wait()

    def test_a_barrier_waits_only_for_collectives_with_its_tag(self):
        works = {}
        for tag in (1, 2) if RANK == 0 else (2, 1):
            with tutti_torch.tagged(tag):
                works[tag] = dist.all_reduce(mine(1 << 20), async_op=True)
            dist.barrier()
        with tutti_torch.tagged(1):
            dist.all_reduce(tensor := mine(1 << 21)[::2], async_op=True)
            dist.barrier()
        self.assertEqual(tensor[-1], TOTAL)
        works[2].wait()

    def test_refusals(self):
        for tag, group in ((-1, None), (2**64, None), (1, dist.new_group(backend="gloo"))):
            self.assertRaises(ValueError, tutti_torch.tagged(tag, group).__enter__)


class Process(Case):
    def interrupted(self, call):
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        self.assertRaises(KeyboardInterrupt, call)
        signal.signal(signal.SIGINT, previous)

    def test_ctrl_c_ends_a_wait_and_the_work_goes_on(self):
        group = dist.new_group()
        if RANK == 0:
            self.interrupted((work := dist.all_reduce(tensor := mine(), group=group, async_op=True)).wait)
        dist.barrier()
        if RANK == 0:
            work.wait()
            self.holds(tensor, TOTAL)
        else:
            self.works(group)

    def test_ctrl_c_in_a_blocking_call_aborts_the_group(self):
        group = dist.new_group()
        if RANK == 0:
            self.interrupted(lambda: self.works(group))
        dist.barrier()
        self.assertRaisesRegex(dist.DistBackendError, "rank 0 aborted", lambda: [self.works(group) for _ in range(2)])

    def test_a_handler_that_returns_runs_during_a_wait(self):
        if RANK == 0:
            signal.signal(signal.SIGALRM, lambda *_: dist.send(mine(), 1))
            signal.setitimer(signal.ITIMER_REAL, 0.1)
        if RANK == 1:
            dist.recv(mine(), 0)
        self.works()

    def test_faulthandler_reports_a_crash(self):
        reader, writer = os.pipe()
        if not (child := os.fork()):
            os.dup2(writer, 2)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.raise_signal(signal.SIGSEGV)
            os._exit(0)
        os.close(writer)
        with open(reader) as report:
            self.assertIn("test_faulthandler_reports_a_crash", report.read())
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), -signal.SIGSEGV)

    def test_data_loader_workers_fork_during_collectives(self):
        works = [dist.all_reduce(mine(1 << 21), async_op=True) for _ in range(3)]
        loader = torch.utils.data.DataLoader(range(8), num_workers=2, multiprocessing_context="fork")
        for expected, batch in enumerate(loader):
            self.assertEqual(batch.item(), expected)
            self.works()
        for work in works:
            self.holds(work.get_future().wait()[0], TOTAL)

    def test_a_child_is_refused_the_group_and_may_destroy_its_copy(self):
        if not (child := os.fork()):
            try:
                self.assertRaisesRegex(dist.DistBackendError, "forked", self.works)
                dist.destroy_process_group()
                os._exit(0)
            finally:
                os._exit(1)
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        self.works()
