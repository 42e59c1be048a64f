"""What every rank of a job runs: ranks.py [CLASS]... Results are compared with NumPy's, from all ranks' inputs."""
import array
import asyncio
import functools
import gc
import os
import random
import signal
import sys
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tutti
from numpy.testing import assert_array_equal

WORLD = tutti.world()
RANK, SIZE = WORLD.rank, WORLD.size
RANKS, ROOT, TOTAL = range(SIZE), SIZE - 1, SIZE * (SIZE + 1) // 2


class OnlyDLPack:
    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


LAYOUTS = {
    "plain": lambda values: values.copy(),
    "every other": lambda values: np.repeat(values, 2)[::2],
    "reversed": lambda values: values[::-1].copy()[::-1],
    "transposed": lambda values: np.asfortranarray(values.reshape(2, -1)),
}


def values_of(rank, count, dtype="f8"):
    numbers = np.random.default_rng([rank, count]).integers(0, 4, count)
    return (numbers * (1 + 2j) if np.dtype(dtype).kind == "c" else numbers).astype(dtype)


def mine(count=4):
    return np.full(count, RANK + 1.0)


def fresh_team():
    return WORLD.split(0)


class Collectives(unittest.TestCase):
    def each_form(self, check):
        for (name, layout), count, wrap, waits in (
            (each, count, wrap, waits)
            for each in LAYOUTS.items()
            for count in (2, 20000)
            for wrap, waits in ((lambda given: given, True), (OnlyDLPack, False))
        ):
            def call(method, *arguments, wrap=wrap, waits=waits, **named):
                arguments = [wrap(each) if isinstance(each, np.ndarray) else each for each in arguments]
                result = getattr(WORLD, method if waits else "i" + method)(*arguments, **named)
                return result if waits else result.wait()

            def make(rank, blocks=1, layout=layout, count=count):
                return layout(values_of(rank, count * blocks))

            with self.subTest(layout=name, count=count, waits=waits):
                check(call, make, count)

    def same(self, result, expected):
        assert_array_equal(result.ravel(), np.asarray(expected).ravel())

    def test_reductions(self):
        def check(call, make, count):
            everyone = [make(rank).ravel() for rank in RANKS]
            call("allreduce", result := make(RANK))
            self.same(result, sum(everyone))
            call("allreduce", source := make(RANK), result, "max")
            self.same(result, np.max(everyone, 0))
            self.same(source, everyone[RANK])
            call("reduce", source, root=ROOT)
            self.same(source, sum(everyone) if RANK == ROOT else everyone[RANK])
            call("scan", make(RANK), result)
            self.same(result, sum(everyone[: RANK + 1]))
            call("exscan", result := make(RANK))
            self.same(result, sum(everyone[:RANK]) if RANK else everyone[0])
            total = sum(make(rank, SIZE).ravel() for rank in RANKS)
            call("reduce_scatter", make(RANK, SIZE), result)
            self.same(result, total.reshape(SIZE, -1)[RANK])
            call("reduce_scatter", whole := make(RANK, SIZE))
            self.same(whole.reshape(SIZE, -1)[RANK], result)
            counts = [0] * (SIZE - 1) + [count * SIZE]
            call("reduce_scatterv", make(RANK, SIZE), result := np.zeros(counts[RANK]), counts)
            self.same(result, total[: counts[RANK]])

        self.each_form(check)

    def test_movers(self):
        def check(call, make, count):
            joined = np.concatenate([make(rank).ravel() for rank in RANKS])
            call("bcast", result := make(RANK), ROOT)
            self.same(result, make(ROOT))
            call("allgather", make(RANK), whole := make(99, SIZE))
            self.same(whole, joined)
            call("gather", make(RANK), (whole := make(99, SIZE)) if RANK == ROOT else None, ROOT)
            self.same(whole, joined)
            call("scatter", make(ROOT, SIZE) if RANK == ROOT else None, result, ROOT)
            self.same(result, make(ROOT, SIZE).reshape(SIZE, -1)[RANK])
            expected = [make(rank, SIZE).reshape(SIZE, -1)[RANK] for rank in RANKS]
            call("alltoall", source := make(RANK, SIZE), whole)
            self.same(whole, expected)
            call("alltoall", source)
            self.same(source, expected)
            backwards = [count * rank for rank in reversed(RANKS)]
            call("alltoallv", make(RANK, SIZE), whole, [count] * SIZE, [count] * SIZE, None, backwards)
            self.same(whole, expected[::-1])

        self.each_form(check)

    def test_uneven_blocks_of_records(self):
        record = np.dtype([("Order", "i2"), ("value", "f4"), ("name", "S3")])
        counts = [rank * 3 for rank in RANKS]
        blocks = [np.array([(rank, i, b"abc") for i in range(counts[rank])], record) for rank in RANKS]
        WORLD.allgatherv(blocks[RANK], (whole := np.zeros(2 * sum(counts), record))[::2], counts)
        assert_array_equal(whole[::2], np.concatenate(blocks))
        self.assertFalse(whole[1::2]["value"].any())
        WORLD.scatterv(whole[::2], own := np.zeros(counts[RANK], record), counts, root=ROOT)
        assert_array_equal(own, blocks[RANK])
        WORLD.gatherv(own, again := np.zeros(sum(counts), record), counts)
        assert_array_equal(again if RANK == 0 else whole[::2], np.concatenate(blocks))

    def test_in_place_blocks(self):
        whole = np.where(np.arange(SIZE) == RANK, RANK + 1.0, 0)
        WORLD.allgather(None, first := whole.copy())
        WORLD.allgather(whole[RANK : RANK + 1], whole)
        assert_array_equal([first, whole], [np.arange(SIZE) + 1] * 2)

    def test_every_type_and_operation(self):
        functions = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum, "band": np.bitwise_and,
                     "bor": np.bitwise_or, "bxor": np.bitwise_xor, "land": np.logical_and, "lor": np.logical_or}
        for dtype in "?bBhHiIlLqQefdgFDG":
            kind = np.dtype(dtype).kind
            for op, function in list(functions.items())[: {"c": 2, "f": 4}.get(kind)]:
                WORLD.allreduce(result := values_of(RANK, 50, dtype), op=op)
                assert_array_equal(result, functools.reduce(function, [values_of(rank, 50, dtype) for rank in RANKS]))

    def test_what_is_not_numpy(self):
        WORLD.allreduce(numbers := array.array("i", [RANK + 1] * 3))
        WORLD.bcast(b"hello" if RANK == 0 else (text := bytearray(5)))
        WORLD.allreduce(scalar := np.array(RANK + 1.0))
        WORLD.allreduce(np.zeros((0, 3)))
        self.assertEqual((numbers.tolist(), text if RANK else b"hello", scalar), ([TOTAL] * 3, b"hello", TOTAL))

    def test_neighbours(self):
        team = fresh_team()
        team.set_neighbors([(RANK - 1) % SIZE], [(RANK + 1) % SIZE])
        team.neighbor_alltoallv(mine(), result := np.zeros(4), [4], [4])
        assert_array_equal(result, (RANK - 1) % SIZE + 1)

    def test_barrier_fanin_and_fanout_wait(self):
        for method, late in (("barrier", 0), ("fanin", ROOT), ("fanout", 0)):
            time.sleep(0.05 * (RANK == late))
            arrival = np.array(time.monotonic())
            getattr(WORLD, method)()
            left = time.monotonic()
            WORLD.bcast(arrival, late)
            if method != "fanin" or RANK == 0:
                self.assertGreaterEqual(left, arrival)

    def test_messages(self):
        own = WORLD.isend(mine(RANK + 1), 0, tag=2**64 - 1)
        for _ in RANKS if RANK == 0 else ():
            source, count = WORLD.recv(message := np.zeros(SIZE + 1), tag=2**64 - 1)
            self.assertEqual((count, message.tolist()), (source + 1, [source + 1] * count + [0] * (SIZE - source)))
        own.wait()

    def test_bad_arguments_leave_the_team_usable(self):
        fixed, values = np.frombuffer(bytes(8)), np.zeros(4 * SIZE)
        for error, cause, call in (
            (TypeError, "neither the buffer protocol", lambda: WORLD.allreduce([1.0])),
            (TypeError, "Python objects", lambda: WORLD.bcast(np.array([None]))),
            (TypeError, "not reduced", lambda: WORLD.allreduce(np.zeros(1, ">f8"))),
            (TypeError, "differ in the type", lambda: WORLD.allreduce(values, values.astype("i8"))),
            (ValueError, "read-only", lambda: WORLD.allreduce(fixed)),
            (ValueError, "read-only", lambda: WORLD.allreduce(OnlyDLPack(fixed))),
            (ValueError, "and out 1", lambda: WORLD.allreduce(values, np.zeros(1))),
            (ValueError, "overlap", lambda: WORLD.allreduce(values[1:], values[:-1])),
            (ValueError, "no operation 'mean'", lambda: WORLD.allreduce(values, op="mean")),
            (ValueError, "band has no meaning for float64", lambda: WORLD.allreduce(values, op="band")),
            (ValueError, f"no rank {SIZE}", lambda: WORLD.bcast(values, SIZE)),
            (ValueError, "does not lie within", lambda: WORLD.allgatherv(None, values, [5] * SIZE)),
            (ValueError, "does not lie within", lambda: WORLD.allgatherv(None, values, [1] * SIZE, [2**64 - 1] * SIZE)),
            (ValueError, "numbers each", lambda: WORLD.allgatherv(None, values, [1] * (SIZE + 1))),
            (ValueError, "timeout", lambda: WORLD.barrier(timeout=-1)),
            (TypeError, "incompatible", lambda: WORLD.barrier(tag=2**64)),
        ):
            self.assertRaisesRegex(error, cause, call)
        WORLD.allreduce(result := mine())
        assert_array_equal(result, TOTAL)


class Waiting(unittest.TestCase):
    TAGS = random.Random(RANK).sample([0, 2**64 - 1, *(1 << bit for bit in range(0, 64, 4))], 18)

    @staticmethod
    async def summed(tag):
        await WORLD.iallreduce(values := mine(1 + tag % 100003), tag=tag)
        return set(values)

    def test_tags_from_threads(self):
        def summed(tag):
            WORLD.allreduce(values := mine(1 + tag % 100003), tag=tag)
            return set(values)

        with ThreadPoolExecutor(len(self.TAGS)) as pool:
            self.assertEqual(list(pool.map(summed, self.TAGS)), [{TOTAL}] * len(self.TAGS))

    def test_tags_from_the_loops_of_two_threads(self):
        async def main(tags):
            return await asyncio.gather(*map(self.summed, tags))

        with ThreadPoolExecutor(2) as pool:
            halves = pool.map(lambda tags: asyncio.run(main(tags)), [self.TAGS[:9], self.TAGS[9:]])
            self.assertEqual(list(halves), [[{TOTAL}] * 9] * 2)

    def test_a_loop_sleeps_and_serves_others_while_it_awaits(self):
        async def main():
            request = WORLD.iallreduce(values := mine())
            with self.assertRaises(asyncio.TimeoutError):
                await asyncio.wait_for(request, 0.01)
            start = time.process_time()
            await request
            self.assertLess(time.process_time() - start, 0.1)
            assert_array_equal(values, TOTAL)

        WORLD.barrier()
        if RANK:
            asyncio.run(main())
        else:
            time.sleep(0.8)
            WORLD.allreduce(mine())

    def test_a_wait_releases_the_gil(self):
        if RANK == 0:
            (timer := threading.Timer(0.05, WORLD.send, (mine(), 1))).start()
        if RANK == 1:
            self.assertEqual(WORLD.recv(mine(), 0), (0, 4))
        WORLD.barrier()
        if RANK == 0:
            timer.join()

    def test_a_dropped_request_keeps_its_array(self):
        if RANK == 0:
            fresh_team().isend(mine(1 << 20), 1)
            gc.collect()
            assert_array_equal(np.full(1 << 20, -1.0), -1)
        else:
            team = fresh_team()
        WORLD.barrier()
        if RANK == 1:
            team.recv(values := np.zeros(1 << 20))
            assert_array_equal(values, 1)
        WORLD.barrier()

    def test_ctrl_c(self):
        def interrupted(call):
            previous = signal.signal(signal.SIGINT, signal.default_int_handler)
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            self.assertRaises(KeyboardInterrupt, call)
            signal.signal(signal.SIGINT, previous)

        waited, blocked = fresh_team(), fresh_team()
        if RANK == 0:
            request = waited.ibarrier()
            self.assertFalse(request.test())
            self.assertRaises(TimeoutError, request.wait, 0.01)
            interrupted(request.wait)
            interrupted(blocked.barrier)
            interrupted(lambda: tutti.alone().grow(tutti.Port("localhost")))
        WORLD.barrier()
        request.wait() if RANK == 0 else waited.barrier()
        self.assertRaisesRegex(tutti.Error, "rank 0 aborted", lambda: [blocked.barrier() for _ in range(2)])

    def test_a_forked_child_is_refused(self):
        if not (child := os.fork()):
            try:
                self.assertRaisesRegex(tutti.Error, "forked", WORLD.barrier)
                os._exit(0)
            finally:
                os._exit(1)
        self.assertEqual(os.waitpid(child, 0)[1], 0)


class Teams(unittest.TestCase):
    def test_the_world_sums(self):
        WORLD.allreduce(values := mine())
        assert_array_equal(values, TOTAL)
        self.assertEqual(SIZE, int(os.environ["TEST_RANKS"]))
        self.assertIs(tutti.world(), WORLD)
        self.assertEqual("torch" in sys.modules, "TORCHELASTIC_RUN_ID" in os.environ)

    def test_an_exact_sum_is_the_true_one(self):
        values = [1e30, *[1.0] * (SIZE - 2), -1e30]
        team = WORLD.split(0)
        team.reproducible = "exact"
        team.split(0).allreduce(total := np.full(100, values[RANK]))
        self.assertEqual((set(total), team.reproducible, WORLD.reproducible), ({SIZE - 2}, "exact", "no"))
        self.assertRaisesRegex(ValueError, "not yes", setattr, team, "reproducible", "yes")

    def test_split(self):
        for colors in ([rank % 2 for rank in RANKS], [None, *[-5] * (SIZE - 1)]):
            team = WORLD.split(colors[RANK])
            members = [rank for rank in RANKS if colors[rank] == colors[RANK]]
            if colors[RANK] is None:
                self.assertIsNone(team)
                continue
            team.allgather(np.array(RANK), everyone := np.zeros(team.size, int))
            self.assertEqual((everyone.tolist(), team.rank), (members, members.index(RANK)))

    def test_a_timeout_and_a_disagreement_name_their_cause(self):
        team = fresh_team()
        if RANK == 0:
            self.assertRaisesRegex(tutti.Error, "timed out after 0.05 s", team.barrier, timeout=0.05)
        WORLD.barrier()
        self.assertRaisesRegex(tutti.Error, "disagree on", (team := fresh_team()).allreduce, mine(4 + (RANK == 0)))
        self.assertIn("disagree on", team.failure)
        self.assertEqual((team.shrink().size, team.failed_ranks), (SIZE, []))


if __name__ == "__main__":
    result = unittest.main(exit=False, failfast=True, warnings="ignore").result
    if not result.wasSuccessful() or not result.testsRun:
        os._exit(1)  # the ranks are out of step
    print(f"rank {RANK} passed\n", end="", flush=True)
