import itertools
import math
import random as choices

import pytest

torch = pytest.importorskip("torch", reason="the parity tests need PyTorch")

from binding import Number  # noqa: E402
from samples import FLOATS, all_layouts, layouts, random  # noqa: E402

BINARY = [
    ("add.Tensor", {"alpha": -2}),
    ("sub.Tensor", {"alpha": 0}),
    ("sub.Tensor", {}),
    ("mul.Tensor", {}),
    ("div.Tensor", {}),
    ("div.Tensor_mode", {"rounding_mode": None}),
    ("div.Tensor_mode", {"rounding_mode": "floor"}),
    ("div.Tensor_mode", {"rounding_mode": "trunc"}),
]
UNARY = [("neg", {}), ("relu", {}), ("exp", {}), ("gelu", {}), ("gelu", {"approximate": "tanh"})]
EDGES = [0.0, -0.0, 1.0, -2.5, 1e-30, 1e30, math.inf, -math.inf, math.nan]
WEIGHTS = [1.0, 0.0, math.inf, math.nan]
each_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)
each_wide_float = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)


def combinations(dtype, *lists):
    """A vector for each list, which together hold every combination of their values."""
    return torch.tensor(list(itertools.product(*lists)), dtype=dtype).T.contiguous()


@pytest.mark.parametrize(("name", "options"), BINARY)
def test_binary(check, name, options):
    for shapes in [((3, 4), (3, 4)), ((2, 1, 3), (4, 1)), ((), (3,)), ((0, 2), (1,)), ((), ())]:
        for left, right in itertools.product(*(layouts(each, torch.float64) for each in shapes)):
            check.gradients(name, left, right, **options)
    for dtype, other in itertools.product(FLOATS, [*FLOATS, torch.int32]):
        check.gradients(name, random((5,), dtype), random((5,), other, nonzero=True), **options)
    for dtype in FLOATS:
        check.gradients(name, random((5,), dtype), Number(0.75), **options)


@each_wide_float
@pytest.mark.parametrize(("name", "options"), BINARY)
def test_binary_edges(check, name, options, dtype):
    left, right, weights = combinations(dtype, EDGES, EDGES, WEIGHTS)
    check.gradients(name, left, right, weights=weights, **options)
    left, weights = combinations(dtype, EDGES, WEIGHTS)
    for number in EDGES:
        check.gradients(name.replace("Tensor", "Scalar"), left, number, weights=weights, **options)


@each_float
@pytest.mark.parametrize(("name", "options"), UNARY)
def test_unary(check, name, options, dtype):
    for tensor in all_layouts(dtype=dtype):
        check.gradients(name, tensor, **options)


@each_wide_float
@pytest.mark.parametrize(("name", "options"), UNARY)
def test_unary_edges(check, name, options, dtype):
    tensor, weights = combinations(dtype, EDGES, WEIGHTS)
    check.gradients(name, tensor, weights=weights, **options)


@each_float
def test_reductions(check, dtype):
    for tensor in all_layouts(dtype=dtype):
        check.gradients("sum", tensor, dtype=torch.float64)
        for dims, keepdim in itertools.product([None, [], [0], [-1]], [False, True]):
            check.gradients("sum.dim_IntList", tensor, dims, keepdim)
        for dim in (0, -1):
            check.gradients("_softmax", tensor, dim, False)
    rows = torch.tensor([[0, -math.inf, 1], [-math.inf] * 3, [math.inf, 0, 1], [math.nan, 0, 1]])
    check.gradients("_softmax", rows.to(dtype), 1, False)


@each_float
def test_matrices(check, dtype):
    for left, right in itertools.product(layouts((3, 4), dtype), layouts((4, 2), dtype)):
        check.gradients("mm", left, right)
        check.gradients("addmm", random((2,), dtype), left, right, beta=0.5, alpha=-2)
        check.gradients("linear", left, right.T, random((2,), dtype))
    for left, right in itertools.product(layouts((2, 3, 4), dtype), layouts((2, 4, 2), dtype)):
        check.gradients("bmm", left, right)
    for left, right in [((4,), (4,)), ((2, 3, 4), (4,)), ((4,), (2, 4, 3)), ((2, 1, 3, 4), (4, 2))]:
        check.gradients("matmul", random(left, dtype), random(right, dtype))


@each_wide_float
def test_addmm_with_factors_of_zero(check, dtype):
    for beta, alpha, odd in itertools.product([0, 1], [0, 1], [math.inf, math.nan]):
        for place in range(4):
            *operands, weights = tensors = [random((3, 3), dtype) for _ in range(4)]
            tensors[place][1, 2] = odd
            check.gradients("addmm", *operands, beta=beta, alpha=alpha, weights=weights)


def test_views(check):
    for tensor in layouts((2, 1, 3, 4)):
        for name in ("alias", "squeeze"):
            check.gradients(name, tensor)
        check.gradients("reshape", tensor, [4, -1])
        check.gradients("permute", tensor, [2, -1, 0, 1])
        check.gradients("expand", tensor, [2, -1, 3, 3, 4])
        for dim in range(-4, 4):
            check.gradients("transpose.int", tensor, dim, 2)
            check.gradients("squeeze.dim", tensor, dim)
            check.gradients("unsqueeze", tensor, dim)
            check.gradients("select.int", tensor, dim, -1)
            for bounds in [(None, None, 1), (1, None, 2), (-9, -1, 1), (3, 1, 1)]:
                check.gradients("slice.Tensor", tensor, dim, *bounds)


def test_as_strided(check):
    choose = choices.Random(0)
    memory = random((40,), torch.float64)
    # Each holds all of memory[4:], some elements more than once.
    inputs = [memory[4:], memory[4:].view(6, 6).T, memory.expand(2, 40), memory[2:].unfold(0, 4, 2)]
    for tensor, _ in itertools.product(inputs, range(100)):
        sizes = [choose.randint(1, 4) for _ in range(choose.randint(0, 3))]
        strides = [choose.randint(0, 3) for _ in sizes]
        check.gradients("as_strided", tensor, sizes, strides, choose.choice([None, 4, 11]))


def test_copies(check):
    for dtype, other in itertools.product(FLOATS, FLOATS):
        check.gradients("_to_copy", random((2, 3), dtype), dtype=other)
        check.gradients("copy_", random((2, 3), dtype), random((2, 3), other))
        check.gradients("cat", [random((2, 3), dtype), random((0,)), random((2, 1), other)], -1)
    tensor, weights = combinations(torch.float32, EDGES, WEIGHTS)
    check.gradients("copy_", tensor, random(()), weights=weights)
    check.gradients("fill_.Scalar", tensor, 2, weights=weights)
    check.gradients("zero_", tensor, weights=weights)
    check.gradients("clone", tensor, weights=weights)
