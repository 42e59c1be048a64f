"""Every operation gives what Gloo gives. Where Gloo lacks one, the result is computed from all ranks' inputs."""
import functools
import itertools
import unittest

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.distributed import ReduceOp

RANK, SIZE = dist.get_rank(), dist.get_world_size()
RANKS, ROOT = range(SIZE), SIZE - 1
NEXT, PREVIOUS = (RANK + 1) % SIZE, (RANK - 1) % SIZE
GLOO = dist.new_group(backend="gloo")
INTEGERS = [torch.int8, torch.uint8, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
COMPLEX = [torch.complex64, torch.complex128]


class Maker:
    """Makes tensors of small whole numbers, whose sums and products are exact in every type and order."""

    def __init__(self, dtype=torch.float32, columns=5, strided=False):
        self.dtype, self.columns, self.strided = dtype, columns, strided

    def __call__(self, rows=2, salt=0, rank=RANK):
        generator = torch.Generator().manual_seed(1000 * salt + rank)
        low = -2 if self.dtype.is_signed else 0
        real, imaginary = torch.randint(low, 4, (2, rows, self.columns), generator=generator)
        values = (real + 1j * imaginary if self.dtype.is_complex else real).to(self.dtype)
        if not self.strided:
            return values.clone()
        return torch.zeros(self.columns, 2 * rows, dtype=self.dtype).t()[::2].copy_(values)

    def blank(self, rows=2):
        return self(rows).fill_(1 if self.dtype == torch.bool else 77)


def finish(work):
    if work is not None:
        work.wait()


def all_reduce(make, **how):
    finish(dist.all_reduce(tensor := make(), **how))
    return tensor


def all_reduce_coalesced(make, **how):
    finish(dist.all_reduce_coalesced(tensors := [make(rows, rows) for rows in (1, 3, 2)], **how))
    return tensors


def reduce(make, **how):
    finish(dist.reduce(tensor := make(), ROOT, **how))
    return tensor if RANK == ROOT else None


def reduce_scatter(make, **how):
    finish(dist.reduce_scatter(output := make.blank(), [make(2, rank) for rank in RANKS], **how))
    return output


def reduce_scatter_tensor(make, **how):
    finish(dist.reduce_scatter_tensor(output := make.blank(), make(2 * SIZE), **how))
    return output


def reduce_scatter_coalesced(make, group, async_op, **how):
    outputs = [make.blank(1), make.blank(3)]
    with dist._coalescing_manager(group, async_ops=async_op) as manager:
        for output in outputs:
            dist.reduce_scatter_tensor(output, make(len(output) * SIZE), group=group, **how)
    manager.wait()
    return outputs


def broadcast(make, **how):
    finish(dist.broadcast(tensor := make(), ROOT, **how))
    return tensor


def all_gather(make, **how):
    finish(dist.all_gather(outputs := [make.blank() for _ in RANKS], make(), **how))
    return outputs


def all_gather_tensor(make, **how):
    finish(dist.all_gather_into_tensor(output := make.blank(2 * SIZE), make(), **how))
    return output


def all_gather_coalesced(make, **how):
    outputs = [[make.blank(1), make.blank(3)] for _ in RANKS]
    finish(dist.all_gather_coalesced(outputs, [make(1), make(3, 1)], **how))
    return outputs


def all_gather_tensor_coalesced(make, group, async_op):
    outputs = [make.blank(SIZE), make.blank(3 * SIZE)]
    with dist._coalescing_manager(group, async_ops=async_op) as manager:
        for output in outputs:
            dist.all_gather_into_tensor(output, make(len(output) // SIZE), group=group)
    manager.wait()
    return outputs


def gather(make, **how):
    finish(dist.gather(make(), outputs := [make.blank() for _ in RANKS] if RANK == ROOT else None, ROOT, **how))
    return outputs


def scatter(make, **how):
    inputs = [make(2, rank) for rank in RANKS] if RANK == ROOT else None
    finish(dist.scatter(output := make.blank(), inputs, ROOT, **how))
    return output


def all_to_all_single(make, **how):
    finish(dist.all_to_all_single(output := make.blank(2 * SIZE), make(2 * SIZE), **how))
    return output


def rows_between(sender, receiver):
    return (2 * sender + receiver) % 4


def all_to_all_uneven(make, **how):
    sent, received = [rows_between(RANK, rank) for rank in RANKS], [rows_between(rank, RANK) for rank in RANKS]
    finish(dist.all_to_all_single(output := make.blank(sum(received)), make(sum(sent)), received, sent, **how))
    return output


def send_and_receive(make, group, async_op):
    output = make.blank()
    if async_op:
        batch = [dist.P2POp(dist.isend, make(), NEXT, group), dist.P2POp(dist.irecv, output, PREVIOUS, group)]
        for work in dist.batch_isend_irecv(batch):
            work.wait()
    elif RANK == 0:
        dist.send(make(), NEXT, group)
        dist.recv(output, PREVIOUS, group)
    else:
        dist.recv(output, PREVIOUS, group)
        dist.send(make(), NEXT, group)
    return output


REDUCTIONS = [all_reduce, all_reduce_coalesced, reduce, reduce_scatter, reduce_scatter_tensor, reduce_scatter_coalesced]
MOVES = [broadcast, all_gather, all_gather_tensor, all_gather_coalesced, all_gather_tensor_coalesced, gather, scatter,
         all_to_all_single, all_to_all_uneven, send_and_receive]


class Case(unittest.TestCase):
    def same(self, actual, expected, what=""):
        torch.testing.assert_close(actual, expected, rtol=0, atol=0, msg=lambda text: f"{what}: {text}")


class AgainstGloo(Case):
    def compare(self, operation, dtype, columns=5, **how):
        expected = operation(Maker(dtype, columns), group=GLOO, async_op=False, **how)
        for strided, async_op in itertools.product((False, True), repeat=2):
            actual = operation(Maker(dtype, columns, strided), group=dist.group.WORLD, async_op=async_op, **how)
            self.same(actual, expected, f"{operation.__name__} {dtype} {columns=} {strided=} {async_op=} {how}")

    def test_every_operation_and_dtype(self):
        for operation, dtype in itertools.product(REDUCTIONS + MOVES, INTEGERS + FLOATS + [torch.bool]):
            self.compare(operation, dtype)

    def test_complex(self):
        for operation, dtype in itertools.product(
            [all_reduce, all_reduce_coalesced, reduce, broadcast, all_gather, all_gather_tensor, scatter,
             all_to_all_single, all_to_all_uneven, send_and_receive], COMPLEX):
            self.compare(operation, dtype)

    def test_every_reduction(self):
        arithmetic = itertools.product([ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX], INTEGERS + FLOATS + [torch.bool])
        bitwise = itertools.product([ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR], INTEGERS + [torch.bool])
        for op, dtype in itertools.chain(arithmetic, bitwise):
            for operation in (all_reduce, reduce, reduce_scatter_tensor):
                self.compare(operation, dtype, op=op)

    def test_empty_and_large(self):
        for operation, columns in itertools.product(REDUCTIONS + MOVES, (0, 70_001)):
            self.compare(operation, torch.float32, columns)

    def test_sparse_all_reduce(self):
        for async_op in (False, True):
            ours, theirs = (Maker()(6).clamp(min=0).mul(RANK).to_sparse(1) for _ in range(2))
            finish(dist.all_reduce(ours, async_op=async_op))
            dist.all_reduce(theirs, group=GLOO)
            self.same(ours.to_dense(), theirs.to_dense())

    def test_objects(self):
        def exchange(group):
            mine = {"rank": RANK, "text": "é" * 1000 * RANK}
            everyone, gathered, told, share, received = [None] * SIZE, [None] * SIZE, [mine, RANK], [None], [None]
            dist.all_gather_object(everyone, mine, group)
            dist.gather_object(mine, gathered if RANK == ROOT else None, ROOT, group)
            dist.broadcast_object_list(told, ROOT, group)
            dist.scatter_object_list(share, [[rank] * rank for rank in RANKS], ROOT, group)
            if RANK == 0:
                dist.send_object_list([mine], ROOT, group)
            elif RANK == ROOT:
                dist.recv_object_list(received, 0, group)
            return everyone, gathered, told, share, received

        self.assertEqual(exchange(None), exchange(GLOO))

    def test_functional_collectives(self):
        def results(group):
            tensor = Maker()(2 * SIZE)
            return [functional.wait_tensor(each) + 0 for each in (
                functional.all_reduce(tensor, "sum", group), functional.all_gather_tensor(tensor, 0, group),
                functional.reduce_scatter_tensor(tensor, "sum", 0, group),
                functional.all_to_all_single(tensor, None, None, group))]

        self.same(results(dist.group.WORLD), results(GLOO))


class AgainstTheInputs(Case):
    def test_average(self):
        for dtype in FLOATS + COMPLEX:
            make = Maker(dtype)
            mean = sum(make(2 * SIZE, rank=rank) for rank in RANKS) / SIZE
            dist.all_reduce(tensor := make(2 * SIZE), ReduceOp.AVG)
            torch.testing.assert_close(tensor, mean)
            torch.testing.assert_close(reduce_scatter_tensor(make, op=ReduceOp.AVG), mean.chunk(SIZE)[RANK])

    def test_types_that_gloo_lacks(self):
        make = Maker(torch.int16)
        self.same(all_reduce(make), sum(make(rank=rank) for rank in RANKS))
        make = Maker(torch.float8_e4m3fn)
        self.same(broadcast(make).float(), make(rank=ROOT).float())

    def test_a_sum_of_booleans_stays_a_boolean(self):
        dist.all_reduce(tensor := torch.ones(3, dtype=torch.bool))
        self.assertEqual(tensor.view(torch.uint8).tolist(), [1, 1, 1])

    def test_uneven_lists(self):
        for make in (Maker(), Maker(torch.complex64, strided=True), Maker(columns=70_001)):
            outputs = [make.blank(rows_between(rank, RANK)) for rank in RANKS]
            dist.all_to_all(outputs, [make(rows_between(RANK, rank), rank) for rank in RANKS])
            self.same(outputs, [make(rows_between(rank, RANK), RANK, rank) for rank in RANKS])
            dist.all_gather(outputs := [make.blank(rank) for rank in RANKS], make(RANK))
            self.same(outputs, [make(rank, rank=rank) for rank in RANKS])
            dist.reduce_scatter(output := make.blank(RANK), [make(rank, rank) for rank in RANKS])
            self.same(output, sum(make(RANK, RANK, rank) for rank in RANKS))

    def test_outputs_that_overlap_inputs(self):
        for make, block in itertools.product((Maker(), Maker(columns=70_001)), (RANK, NEXT)):
            inputs = [make(SIZE, rank=rank) for rank in RANKS]
            dist.all_gather_into_tensor(whole := make(SIZE), whole[block : block + 1])
            self.same(whole, torch.stack([inputs[rank][(rank + block - RANK) % SIZE] for rank in RANKS]))
            dist.reduce_scatter_tensor((whole := make(SIZE))[block], whole)
            self.same(whole[block], sum(inputs)[RANK])
            dist.reduce_scatter((whole := make(SIZE))[block], list(whole))
            self.same(whole[block], sum(inputs)[RANK])
            dist.all_to_all_single(whole := make(SIZE), whole)
            self.same(whole, torch.stack([each[RANK] for each in inputs]))

    def test_ranks_may_differ_in_layout(self):
        make = Maker(strided=RANK == 0)
        self.same(all_reduce(make), sum(make(rank=rank) for rank in RANKS))

    def test_parameters_and_inference_tensors(self):
        expected = sum(Maker()(rank=rank) for rank in RANKS)
        parameter = torch.nn.Parameter(Maker()().t().contiguous().t())
        dist.all_reduce(parameter, async_op=True).get_future().wait()
        self.same(parameter.detach(), expected)
        with torch.inference_mode():
            dist.all_reduce(tensor := Maker(strided=True)(), async_op=True).get_future().wait()
            self.same(tensor, expected)

    def test_contiguous_tensors_are_not_copied(self):
        def copies(make):
            arguments = [make(SIZE), make(SIZE), make(1), [make(1) for _ in RANKS], [make(1) for _ in RANKS]]
            whole, other, block, blocks, others = arguments
            with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
                for call in (functools.partial(dist.all_reduce, whole), lambda: dist.broadcast(whole, 0),
                             lambda: dist.all_gather(blocks, block), lambda: dist.reduce_scatter(block, blocks),
                             lambda: dist.all_to_all(blocks, others), lambda: dist.all_to_all_single(whole, other)):
                    call()
            return [event.name for event in profile.events() if event.name.startswith("aten::")]

        self.assertEqual(copies(Maker()), [])
        self.assertIn("aten::copy_", copies(Maker(strided=True)))

    def test_every_bit_of_a_send_tag_counts(self):
        tags = [0, 1, 1 << 16, (1 << 16) + 1, 1 << 30, 2**31 - 1, -1]
        sends = [dist.isend(torch.tensor([tag, RANK]), NEXT, tag=tag) for tag in tags]
        for tag in reversed(tags):
            self.assertEqual(dist.recv(tensor := torch.zeros(2, dtype=torch.int64), PREVIOUS, tag=tag), PREVIOUS)
            self.assertEqual(tensor.tolist(), [tag, PREVIOUS])
        for send in sends:
            send.wait()

    def test_bad_arguments_are_refused_and_the_group_goes_on(self):
        zeros = torch.zeros
        for message, call in {
            "no rank 9": lambda: dist.broadcast(zeros(1), 9),
            "BAND is not supported for Float": lambda: dist.all_reduce(zeros(1), ReduceOp.BAND),
            "moved but not reduced": lambda: dist.all_reduce(zeros(1, dtype=torch.float8_e5m2)),
            f"rank {RANK} gave a tensor of shape": lambda: dist.all_gather_into_tensor(zeros(7), zeros(1)),
            "gave a list of 1": lambda: dist.all_gather([zeros(1)], zeros(1)),
            "cannot share equally": lambda: dist.all_to_all_single(zeros(7), zeros(7)),
            "split sizes": lambda: dist.all_to_all_single(zeros(7), zeros(7), [9] * SIZE, [9] * SIZE),
        }.items():
            self.assertRaisesRegex(Exception, message, call)
        self.test_ranks_may_differ_in_layout()
