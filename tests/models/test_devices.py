"""Devices that the tests do not have, imitated as closely as a CPU allows."""

import copy

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close

from symtime_hf.training.finetuning.arguments import OneDeviceArguments
from tests.problems import TASKS, VARIANTS, batch_of, problem


def replica_of(module):
    """As `torch.nn.parallel.replicate` makes one: its weights are plain attributes, so it has no `parameters()`."""
    replica = module._replicate_for_data_parallel()
    for name, child in module._modules.items():
        replica._modules[name] = child and replica_of(child)
    for name, weight in module._parameters.items():
        replica.__dict__[name] = weight if weight is None else weight * 1
    return replica


@pytest.mark.parametrize(("task", "head"), VARIANTS)
def test_a_replica_of_data_parallel_trains_the_model(tiny, task, head):
    model, train, _ = problem(task, tiny, head)
    batch, replica = batch_of(train), replica_of(model.train())
    assert not list(replica.parameters())
    loss = replica(**batch).loss
    assert_close(loss, model(**batch).loss)
    loss.backward()
    torch.optim.SGD(model.parameters(), 1e-3).step()
    assert model.head_name in model.eval().config.trained_heads


class OnMps(torch.Tensor):
    """A tensor that claims Apple's device, and that can do nothing but leave it."""

    device = torch.device("mps")


class FakeMps(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunctionSubclass():
            if func is torch.Tensor.to and isinstance(args[1], str | torch.device):
                if torch.device(args[1]).type != "mps":
                    return func(*args, **kwargs or {}).as_subclass(torch.Tensor)
                assert args[0].dtype != torch.float64
                return args[0].as_subclass(OnMps)
            if OnMps in types:
                assert func.__name__ == "__get__", f"{func.__name__} ran on mps"
            return func(*args, **kwargs or {})


@pytest.mark.parametrize("task", TASKS)
def test_on_mps_the_work_stays_on_the_cpu_and_the_results_go_back(tiny, task):
    model, train, _ = problem(task, tiny)
    batch = {name: x.float() if x.is_floating_point() else x for name, x in batch_of(train).items()}
    expected = copy.deepcopy(model)(**batch).loss
    with FakeMps():
        out = model.to("mps")(**{name: x.to("mps") for name, x in batch.items()})
    assert {type(weight) for weight in model.parameters()} == {torch.nn.Parameter}
    assert {type(value) for value in out.values()} == {OnMps}
    assert_close(out.loss.as_subclass(torch.Tensor), expected)


def test_fine_tuning_keeps_to_the_one_device_that_the_model_is_on(tmp_path, monkeypatch):
    selected = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", selected.append)
    arguments, second = OneDeviceArguments(str(tmp_path), per_device_train_batch_size=4), torch.device("cuda:1")
    arguments.use(second)
    assert arguments.device == arguments.distributed_state.device == selected[-1] == second
    assert (arguments.n_gpu, arguments.train_batch_size) == (1, 4)
