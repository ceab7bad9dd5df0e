"""Plants mistakes in opyard's results, which the comparison must find."""

import pytest

torch = pytest.importorskip("torch", reason="the parity tests need PyTorch")

from closeness import acceptable  # noqa: E402
from differences import KNOWN  # noqa: E402
from judging import Call, Difference  # noqa: E402

each_float = pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])


def passes(name, function, ours, *args):
    mask = acceptable(name, ours, function(*args), args, lambda given: function(*given))
    return mask.tolist()


@each_float
def test_a_small_element_is_not_excused_by_a_large_one(dtype):
    x = torch.tensor([-2, 9], dtype=dtype)
    assert passes("exp", torch.exp, x.exp() * (x > 0), x) == [False, True]


@each_float
def test_a_short_sum_is_not_excused_by_a_long_one(dtype):
    rows = torch.tensor([[0.25, 0.25], [3e4, 3e4]], dtype=dtype)
    ours = torch.tensor([0.484375, 6e4], dtype=dtype)
    assert passes("sum.dim_IntList", lambda x: x.sum(1), ours, rows) == [False, True]


def test_only_a_reduction_may_round_by_its_terms():
    x = torch.tensor([[1000.0, -1000.0]])
    ours = torch.tensor([1e-4])
    assert passes("sum.dim_IntList", lambda x: x.sum(1), ours, x) == [True]
    assert passes("add.Tensor", torch.add, ours, *x.T) == [False]


def test_only_the_listed_calls_may_be_unsupported():
    def is_excused(operator, *args):
        found = Difference("unsupported", "'ord' is 2.0, but for a matrix must be None")
        return any(each.covers(Call(operator, args, {}), found) for each in KNOWN)

    matrix = torch.ones(2, 2)
    assert is_excused(torch.ops.aten.linalg_norm.default, matrix, 2)
    assert not is_excused(torch.ops.aten.linalg_norm.default, matrix, 1)
    assert not is_excused(torch.ops.aten.exp.default, matrix)
