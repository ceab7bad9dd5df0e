"""Who computes on the eager device: the plugin, opyard's CPU or PyTorch's, and by what policy."""

import warnings

import pytest
import torch
from conftest import DEVICE
from torch.testing import assert_close

import opyard.torch


def test_fallbacks_are_counted_with_their_copies(device, policy):
    policy("warn")
    x = torch.rand(100).to(device)
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        for _ in range(3):
            torch.special.i1(x), torch.cumprod(x, 0)
    stats = torch.get_device_module(device).fallback_stats()
    assert stats["aten::cumprod"]["calls"] == stats["aten::special_i1"]["calls"] == 3
    assert stats["aten::special_i1"]["bytes_to_host"] == 1200
    assert stats["aten::special_i1"]["bytes_to_device"] == 1200
    assert [(each.category, each.filename) for each in heard if "i1" in str(each.message)] == [
        (opyard.OpyardWarning, __file__)
    ]


@pytest.mark.parametrize("work", [torch.special.i1, torch.cumprod], ids=["pytorch", "opyard"])
def test_deny_refuses_either_cpu(device, policy, work):
    policy("deny")
    x = torch.rand(4).to(device)
    with pytest.raises(NotImplementedError, match=f'{work.__name__}.*cpu_fallback = "deny"'):
        work(x, *([0] if work is torch.cumprod else []))
    assert torch.get_device_module(device).fallback_stats() == {}


@pytest.mark.skipif(DEVICE == "npu", reason="it has no kernels")
def test_a_plugins_kernels_serve_a_model_without_the_cpu(device, policy):
    policy("deny")
    model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.GELU(), torch.nn.Softmax(1))
    x = torch.randn(3, 4)
    expected = model(x)
    assert_close(model.to(device)(x.to(device)).cpu(), expected)


def test_a_custom_operator_runs_in_the_plugin_or_on_the_cpu(device, runtime):
    @torch.library.custom_op("routing::bump", mutates_args=["x"], device_types="cpu")
    def bump(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        x.add_(1)
        return y * 2

    x = torch.zeros(4, device=device)
    assert bump(x[1:], x[:2]).tolist() == [0, 2] and x.tolist() == [0, 1, 1, 1]
    with opyard.Library("routing", runtime=runtime) as library:
        library.define("bump(Tensor(a0!) x, Tensor y) -> Tensor")
        library.impl("bump", lambda x, y: y + 50, device.type)
        assert bump(x, x).tolist() == [50, 51, 51, 51]
    assert bump(x, x).tolist() == [2, 4, 4, 4]


def test_a_plugins_fused_and_random_kernels_are_used(run_python):
    run_python("""
        import torch, opyard.torch
        aten, calls = opyard.ops.aten, []
        library = opyard.Library("aten", "IMPL", "npu")

        def linear(x, weight, bias):
            calls.append("linear")
            return aten.mm(x, weight.t())

        def uniform(x, low, high, generator):
            calls.append("uniform")
            return x.copy_(aten.rand(x.shape) * (high - low) + low)

        library.impl("linear", linear)
        library.impl("uniform_", uniform)
        opyard.torch.register_device("npu")
        x, weight = torch.ones(2, 3).to("npu"), torch.ones(1, 3).to("npu").requires_grad_()
        torch.nn.functional.linear(x, weight).sum().backward()
        assert weight.grad.tolist() == [[2, 2, 2]] and calls == []
        with torch.no_grad():
            assert torch.nn.functional.linear(x, weight).tolist() == [[3], [3]]

        def draw(seed, **options):
            torch.manual_seed(seed)
            return [torch.rand(4, device="npu", **options).tolist() for _ in range(2)]

        first = draw(1)
        assert first == draw(1) and first != draw(2) and first[0] != first[1]
        assert first == draw(9, generator=torch.Generator("npu").manual_seed(1))
        assert calls == ["linear"] + 8 * ["uniform"]
    """)
