"""Two processes over gloo on the loopback device train as one process does on the whole batch."""

import pytest
from support import start_python

SCRIPT = """
    import copy, os, torch
    import torch.distributed as dist
    from torch.distributed.checkpoint.state_dict import get_optimizer_state_dict, set_optimizer_state_dict
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.tensor import Shard, distribute_tensor
    from opwright.torch import ProximalAdagrad, kl_div

    rank = int(os.environ["RANK"])
    dist.init_process_group("gloo", init_method="file://" + os.environ["STORE"], rank=rank, world_size=2)
    torch.manual_seed(0)
    x, target = torch.randn(8, 6), torch.rand(8, 5).softmax(-1)
    start = torch.nn.Sequential(torch.nn.Linear(6, 1), torch.nn.Tanh(), torch.nn.Linear(1, 5))  # a shard is empty

    def train(model, rows, loss):
        optimizer = ProximalAdagrad(model.parameters(), 0.3, l1=0.05, l2=0.01)
        for step in range(6):
            optimizer.zero_grad()
            loss(model(x[rows]).log_softmax(-1), target[rows], reduction="batchmean").backward()
            optimizer.step()
            if step == 2:
                saved = get_optimizer_state_dict(model, optimizer)
                optimizer = ProximalAdagrad(model.parameters())
                set_optimizer_state_dict(model, optimizer, saved)
        return [p.full_tensor() if hasattr(p, "full_tensor") else p for p in model.parameters()]

    alone = train(copy.deepcopy(start), slice(None), torch.nn.functional.kl_div)
    assert not alone[0].equal(start[0].weight)
    mesh = dist.device_mesh.init_device_mesh("cpu", [2])
    for wrap in (torch.nn.parallel.DistributedDataParallel, lambda model: fully_shard(model, mesh=mesh)):
        torch.testing.assert_close(train(wrap(copy.deepcopy(start)), slice(rank, None, 2), kl_div), alone)
        print("same", flush=True)

    whole = torch.nn.Parameter(torch.ones(5, 3, dtype=torch.bfloat16))
    whole.grad = torch.rand(5, 3).bfloat16()
    shard = torch.nn.Parameter(distribute_tensor(whole.detach().clone(), mesh, [Shard(0)]))
    shard.grad = distribute_tensor(whole.grad, mesh, [Shard(0)])
    optimizer = ProximalAdagrad([whole, shard], 0.001)  # no step alone would move a bfloat16 1
    for step in range(30):
        optimizer.step()
        optimizer.load_state_dict(optimizer.state_dict())
    assert shard.full_tensor().equal(whole) and (whole < 1).any()
    assert optimizer.state[shard]["master"].full_tensor().equal(optimizer.state[whole]["master"])
    print("same", flush=True)
    dist.barrier()
    dist.destroy_process_group()
"""


@pytest.mark.exhaustive
def test_ddp_and_fsdp2(tmp_path):
    environment = {"STORE": str(tmp_path / "store"), "GLOO_SOCKET_IFNAME": "lo"}
    with start_python(SCRIPT, RANK="0", **environment) as first, start_python(SCRIPT, RANK="1", **environment) as last:
        try:
            outputs = [process.communicate(timeout=180)[0] for process in (first, last)]
        finally:
            first.kill()
            last.kill()
    assert [output.split().count("same") for output in outputs] == [3, 3]
