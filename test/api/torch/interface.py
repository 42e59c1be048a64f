"""The parts of the Backend interface beyond the plain operations."""
import copy
import random
import time
import unittest
from datetime import timedelta

import torch
import torch.distributed as dist
import tutti_torch
from behaviour import RANK, SIZE, TOTAL, Case, mine, thread_names
from torch.distributed import distributed_c10d as c10d

CPU, IS_RECENT = torch.device("cpu"), hasattr(c10d, "set_timeout")


class Receives(Case):
    def test_from_any_source_into_a_larger_tensor(self):
        for length in (0, 3, 1 << 20):
            if RANK:
                dist.send(mine(length), 0, tag=length)
                continue
            senders = set()
            for _ in range(SIZE - 1):
                senders.add(sender := dist.recv(room := torch.zeros(2 * length + 4)[::2], tag=length))
                self.assertEqual((room[:length].eq(sender + 1).all(), room[length:].tolist()), (True, [0, 0]))
            self.assertEqual(senders, set(range(1, SIZE)))

    def test_from_oneself(self):
        pair = [dist.P2POp(dist.irecv, room := torch.zeros(5), RANK), dist.P2POp(dist.isend, mine(), RANK)]
        for order in (pair, pair[::-1]):
            room.zero_()
            for work in (works := dist.batch_isend_irecv(order)):
                work.wait()
            self.assertEqual((room.tolist(), len(works)), ([RANK + 1] * 4 + [0], 2))

    def test_a_message_that_is_too_long_names_both_lengths(self):
        group = dist.new_group()
        if RANK == 0:
            self.assertRaisesRegex(dist.DistBackendError, "rank 1 sent 16 bytes.* room for 12",
                                   dist.recv, mine(3), 1, group)
        if RANK == 1:
            dist.send(mine(), 0, group)
        dist.barrier()


class Groups(Case):
    def test_monitored_barrier_names_who_stays_away(self):
        dist.monitored_barrier(group := dist.new_group(), timedelta(seconds=60))
        if RANK != 1:
            message = "successfully reached" if RANK else "Ranks 1 failed to pass"
            self.assertRaisesRegex(RuntimeError, message, dist.monitored_barrier, group, timedelta(seconds=1), True)
        dist.barrier()

    def test_split(self):
        members, threads = [0, SIZE - 1], thread_names().count("tutti-progress")
        if IS_RECENT:
            group = dist.split_group(split_ranks=[members])
        else:  # its split_group wants a GPU
            options = copy.deepcopy(dist.group.WORLD._get_backend(CPU).options)
            group = dist.group.WORLD.split_group(members, opts=options, group_name="ends")
        if RANK in members:
            group.allreduce([tensor := mine()]).wait()
            self.holds(tensor, SIZE + 1)
        self.assertEqual(isinstance(group, dist.ProcessGroup), RANK in members)
        self.assertEqual(thread_names().count("tutti-progress"), threads)

    def test_options_set_one_group(self):
        self.works(group := dist.new_group(pg_options=tutti_torch.options(strict="y")))
        self.assertEqual(group._get_backend(CPU).options.settings, {"STRICT": "y"})
        # Without that check the root would be through before it could hear of this.
        self.assertRaisesRegex(dist.DistBackendError, "disagree", dist.broadcast, mine(4 + RANK), 0, group)
        self.assertRaisesRegex(dist.DistBackendError, "NO_SUCH", dist.new_group,
                               pg_options=tutti_torch.options(no_such=1))

    def test_a_group_can_be_exact(self):
        group = dist.new_group(pg_options=tutti_torch.options(reproducible="exact"))
        dist.all_reduce(mean := torch.full((9,), 3e38), dist.ReduceOp.AVG, group)
        self.assertEqual(mean.tolist(), torch.full((9,), 3e38).tolist())

    def test_the_timeout_can_be_changed(self):
        c10d._set_pg_timeout(timedelta(seconds=0.1), group := dist.new_group())
        if RANK == 0:
            self.assertRaisesRegex(dist.DistBackendError, "timed out after 0.1 s", dist.barrier, group)
        dist.barrier()

    def test_a_group_from_a_store(self):
        store = dist.PrefixStore("own", c10d._get_default_store())
        group = tutti_torch.new_process_group(store, SIZE - 1 - RANK, SIZE)
        dist.broadcast(tensor := mine(), group=group, group_src=0)
        self.holds(tensor, SIZE)
        group.shutdown()


class Operations(Case):
    def test_a_blocking_call_gives_finished_work(self):
        options = dist.AllreduceOptions()
        options.asyncOp = False
        work = dist.group.WORLD.allreduce([mine()], options)
        self.assertTrue(work.is_completed())
        self.holds(work.get_future().value()[0], TOTAL)

    def test_premul_sum(self):
        for factor in (0.5 * (RANK + 1), torch.tensor([0.5 * (RANK + 1)])):
            op, expected = dist._make_nccl_premul_sum(factor), sum(rank**2 for rank in range(SIZE + 1)) / 2
            dist.all_reduce(tensor := mine(), op)
            self.holds(tensor, expected)
            dist.reduce(tensor := mine(), 0, op)
            self.holds(tensor, RANK + 1 if RANK else expected)
            dist.reduce_scatter_tensor(tensor, whole := mine(4 * SIZE), op)
            self.holds(tensor, expected)
            self.holds(whole, RANK + 1)
        self.assertRaisesRegex(TypeError, "PREMUL_SUM", dist.all_reduce, mine().int(), op)

    def test_peers_read_the_buckets_of_ddp_where_they_lie(self):
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1000, 1000))
        before = tutti_torch.memory_counts()
        model(mine(1000)).sum().backward()
        self.holds(model.module.weight.grad, TOTAL / SIZE)
        after = tutti_torch.memory_counts()
        self.assertGreater(after["mapped_bytes"], before["mapped_bytes"] + 1_000_000)
        self.assertEqual(after["staged_bytes"], before["staged_bytes"])

    def test_coalescing_with_a_device(self):
        with c10d._coalescing_manager(device=CPU, async_ops=True) as manager:
            dist.irecv(theirs := mine(1 << 20), (RANK - 1) % SIZE)
            dist.isend(mine(1 << 20), (RANK + 1) % SIZE)
            dist.all_reduce(tensor := mine(1 << 20))
        self.assertEqual(len(manager.works[0].get_future().wait()), 3)
        manager.wait()
        self.holds(theirs, (RANK - 1) % SIZE + 1)
        self.holds(tensor, TOTAL)

    def test_the_collectives_of_callbacks_match_in_any_order(self):
        def start_sum(done):
            return dist.all_reduce(done.value()[0].clone(), async_op=True).get_future()

        def sum_again(done):
            return dist.all_reduce(done.value().wait()[0], async_op=True).get_future().wait()[0]

        futures = {scale: dist.all_reduce(mine(scale, scale), async_op=True).get_future() for scale in range(1, 7)}
        if RANK == 0:  # so here they run at once, on this thread
            torch.futures.wait_all(list(futures.values()))
        order = random.Random(RANK).sample(sorted(futures), len(futures))
        chains = {scale: futures[scale].then(start_sum) for scale in order[:3]}
        self.works()
        chains |= {scale: futures[scale].then(start_sum) for scale in order[3:]}
        for scale, chain in [(scale, chains[scale].then(sum_again)) for scale in futures]:
            self.holds(chain.wait(), TOTAL * scale * SIZE**2)


class Observers(Case):
    def test_the_profiler_sees_how_long_it_took(self):
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], record_shapes=True) as profile:
            work = dist.all_reduce(mine(7), async_op=True) if RANK == 0 else None
            time.sleep(0.2 * (RANK == 0))
            if RANK == 0:
                dist.send(mine(), 1)
            if RANK == 1:
                dist.recv(mine(), 0)
            (work or dist.all_reduce(mine(7), async_op=True)).wait()
        spans = {event.name: event for event in profile.events()}
        self.assertEqual(spans["tutti:all_reduce"].input_shapes, [[7]])
        if RANK == 0:
            self.assertGreater(spans["tutti:all_reduce"].time_range.elapsed_us(), 200_000)

    def test_completion_hooks(self):
        group, seen = dist.new_group(), []
        group._register_on_completion_hook(seen.append)
        works = [dist.all_reduce(mine(), group=group, async_op=True), dist.barrier(group, async_op=True)]
        group._wait_for_pending_works()
        self.assertEqual(sorted((info.seq, info.op_type.name) for info in seen), [(1, "ALLREDUCE"), (2, "BARRIER")])
        self.assertGreater(works[0]._get_duration(), 0)

    def test_the_flight_recorder_tells_finished_from_hanging(self):
        def states():
            entries = tutti_torch.flight_record()["entries"]
            return [entry["state"] for entry in entries if entry["process_group"][0] == group.group_name]

        self.works(group := dist.new_group())
        if RANK == 0:
            work = dist.all_reduce(mine(), group=group, async_op=True)
            self.assertEqual(states(), ["completed", "scheduled"])
        dist.barrier()
        work.wait() if RANK == 0 else self.works(group)
        self.assertEqual(states(), ["completed"] * 2)


@unittest.skipUnless(IS_RECENT, "this PyTorch cannot reconfigure")
class Reconfigure(Case):
    def test_members_leave_and_come_back_in_any_order(self):
        group = dist.new_group()
        dist.all_gather_object(handles := [None] * SIZE, c10d._get_reconfigure_handle(group))
        for uuid, members in enumerate([range(1, SIZE), range(SIZE)[::-1], [0], range(SIZE)]):
            if RANK in members:
                c10d._reconfigure(uuid, [handles[rank] for rank in members], group).wait()
                self.assertEqual((group.rank(), group.size()), (members.index(RANK), len(members)))
                dist.all_reduce(tensor := mine(), group=group)
                self.holds(tensor, sum(rank + 1 for rank in members))
        self.assertRaisesRegex(dist.DistBackendError, "differ in their uuid|aborted",
                               c10d._reconfigure, 9 + RANK, set(handles), group)
