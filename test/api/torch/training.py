"""Real models: the loss follows Gloo's, and a tensor-parallel layer gives what one process gives."""
import copy
import threading
import unittest

import torch
import torch.distributed as dist
import tutti_torch
from torch import nn
from torch.distributed.device_mesh import DeviceMesh
from torch.nn.parallel import DistributedDataParallel

WORDS, WIDTH, STEPS = 17, 32, 12
GLOO = dist.new_group(backend="gloo")


def transformer():
    torch.manual_seed(0)
    layers = [nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, dropout=0, batch_first=True) for _ in range(2)]
    return nn.Sequential(nn.Embedding(WORDS, WIDTH), *layers, nn.Linear(WIDTH, WORDS))


def loss_curve(model):
    generator = torch.Generator().manual_seed(dist.get_rank())
    losses = []
    for _ in range(STEPS):
        words = torch.randint(WORDS, (4, 8), generator=generator)
        loss = nn.functional.cross_entropy(model(words).transpose(1, 2), (words + 1) % WORDS)
        loss.backward()
        with torch.no_grad():
            for parameter in model.parameters():
                parameter -= 0.3 * parameter.grad
        model.zero_grad()
        losses.append(loss.item())
    return torch.tensor(losses)


class Case(unittest.TestCase):
    def follows_gloo(self, wrap, wrap_for_gloo=None):
        ours = loss_curve(wrap(transformer(), dist.group.WORLD))
        theirs = loss_curve((wrap_for_gloo or wrap)(transformer(), GLOO))
        torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=0)
        self.assertLess(ours[-1], ours[0] / 2)


def data_parallel(model, group):
    return DistributedDataParallel(model, process_group=group, bucket_cap_mb=0.01)


class DataParallel(Case):
    def test_ddp(self):
        self.follows_gloo(data_parallel)

    def test_tagged_hook_lets_ranks_run_two_backward_passes_in_different_orders(self):
        models = [data_parallel(nn.Linear(3, 1, bias=False), None) for _ in range(2)]
        for number, model in enumerate(models):
            state = tutti_torch.TaggedHookState(first_tag=number << 32)
            model.register_comm_hook(state, tutti_torch.tagged_allreduce_hook)
        rank, size = dist.get_rank(), dist.get_world_size()
        losses = [model(torch.full((3,), 10.0 * number + rank)) for number, model in enumerate(models)]
        first, second = losses if rank else reversed(losses)
        (later := threading.Timer(0.2, second.backward)).start()
        first.backward()
        later.join()
        for number, model in enumerate(models):
            torch.testing.assert_close(model.module.weight.grad, torch.full((1, 3), 10 * number + (size - 1) / 2))

    def test_tagged_hook(self):
        def hooked(model, group):
            model = data_parallel(model, group)
            model.register_comm_hook(tutti_torch.TaggedHookState(group), tutti_torch.tagged_allreduce_hook)
            return model

        self.follows_gloo(hooked, data_parallel)


class Sharded(Case):
    def test_fsdp(self):
        from torch.distributed.fsdp import fully_shard

        def shard(model, group):
            mesh = DeviceMesh.from_group(group, "cpu")
            for layer in model[1:3]:
                fully_shard(layer, mesh=mesh)
            return fully_shard(model, mesh=mesh)

        self.follows_gloo(shard)

    def test_tensor_parallel_layer(self):
        from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

        torch.manual_seed(0)
        whole = nn.Sequential(nn.Linear(WIDTH, 6 * WIDTH), nn.GELU(), nn.Linear(6 * WIDTH, WIDTH))
        mesh = DeviceMesh.from_group(dist.group.WORLD, "cpu")
        split = parallelize_module(copy.deepcopy(whole), mesh, {"0": ColwiseParallel(), "2": RowwiseParallel()})
        tokens = torch.randn(3, WIDTH)
        torch.testing.assert_close(split(tokens) + 0, whole(tokens))
