import itertools
import json
import math
import subprocess

import pytest

torch = pytest.importorskip("torch", reason="the parity tests need PyTorch")

from binding import FORMATS, Number  # noqa: E402
from compare import torch_operator  # noqa: E402
from samples import DTYPES, FLOATS, SHAPES, all_layouts, extremes, layouts, random  # noqa: E402

DEVICE = torch.device("cpu")  # the binding puts meta in its place for the run on meta
NUMBERS = [True, 3, -2, 0.75]
BINARY = [
    ("add.Tensor", {}),
    ("sub.Tensor", {}),
    ("mul.Tensor", {}),
    ("div.Tensor", {}),
    ("div.Tensor_mode", {"rounding_mode": "trunc"}),
    ("div.Tensor_mode", {"rounding_mode": "floor"}),
]
UNARY = [("neg", {}), ("relu", {}), ("exp", {}), ("gelu", {}), ("gelu", {"approximate": "tanh"})]
each_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)
each_number_dtype = pytest.mark.parametrize("dtype", DTYPES[1:], ids=str)


def test_schemas_are_pytorchs(runtime, build):
    command = [build / "bin/opyard", "ops", "aten::*", "--format", "json"]
    listed = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    names = [each["op"].removeprefix("aten::") for each in listed["ops"]]
    assert len(names) >= 1195
    for name in names:
        assert runtime.schema(name) == str(torch_operator(name)._schema)


def rounds_twice(options, *dtypes):
    """PyTorch rounds a 16-bit quotient before it truncates it."""
    is_short = any(dtype in (torch.float16, torch.bfloat16) for dtype in dtypes)
    return is_short and options.get("rounding_mode") == "trunc"


@pytest.mark.parametrize(("name", "options"), BINARY)
def test_binary_promotion(check, name, options):
    for left, right in itertools.product(DTYPES, DTYPES):
        for left_shape, right_shape in [((9,), (9,)), ((9,), ()), ((), (9,)), ((), ())]:
            other = random(right_shape, right, nonzero=True)
            values = not rounds_twice(options, left, right)
            check(name, random(left_shape, left), other, values=values, **options)
    for dtype, shape, number in itertools.product(DTYPES, [(9,), ()], NUMBERS):
        tensor, values = random(shape, dtype), not rounds_twice(options, dtype)
        check(name, tensor, Number(number), values=values, **options)
        check(name.replace("Tensor", "Scalar"), tensor, number, values=values, **options)


@pytest.mark.parametrize(("name", "options"), BINARY)
def test_binary_extremes(check, name, options):
    for dtype in DTYPES:
        values = extremes(dtype)
        # PyTorch dies of SIGFPE when it divides the lowest integer by -1.
        rows = values[1:] if options and not dtype.is_floating_point else values
        if not rounds_twice(options, dtype):
            check(name, rows[:, None], values, meta=False, **options)
        check(name, values, torch.zeros_like(values), meta=False, **options)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int16], ids=str)
def test_binary_layouts(check, dtype):
    pairs = [(shape, shape) for shape in SHAPES]
    pairs += [((3, 5), (5,)), ((4, 1), (1, 5)), ((2, 3, 4, 5), (3, 1, 1)), ((), (2, 1, 3))]
    pairs += [((2, 0, 3), (3,)), ((1, 1, 4, 1), (2, 1, 4, 5)), ((3, 5), (3,)), ((0,), (2,))]
    pairs += [((2, 1, 4, 4), (2, 1, 4, 4)), ((2, 3, 1, 1), (2, 3, 1, 1)), ((1,), ())]
    pairs += [((300, 257), (300, 257)), ((25000, 3), (3,))]
    for left_shape, right_shape in pairs:
        for left, right in itertools.product(
            layouts(left_shape), list(layouts(right_shape, dtype))
        ):
            check("add.Tensor", left, right)


@each_dtype
def test_alpha_and_modes(check, dtype):
    a, b = random((9,), dtype), random((9,), dtype, nonzero=True)
    for name, alpha in itertools.product(["add", "sub"], [*NUMBERS, 0, 1, 1.0, 1000, 1e50]):
        slack = 4 if alpha != 1000 else 4000
        check(f"{name}.Tensor", a, b, alpha=alpha, slack=slack)
        check(f"{name}.Scalar", a, 2, alpha, slack=slack)
    for mode in [None, "round", ""]:
        check("div.Tensor_mode", a, b, rounding_mode=mode)
    check("gelu", a, approximate="erf")


@pytest.mark.parametrize(("name", "options"), UNARY)
def test_unary(check, name, options):
    for dtype in DTYPES:
        for tensor in all_layouts(dtype=dtype):
            check(name, tensor, **options)
        check(name, torch.linspace(-110, 110, 70001).to(dtype), **options)
        values = extremes(dtype)
        if name == "gelu":  # PyTorch's fast path overflows at the top
            values = values[~(values.double() > 1e38)]
        check(name, values, **options)


@each_dtype
def test_threshold_backward(check, dtype):
    for shape in SHAPES:
        for grad, tensor in itertools.product(layouts(shape, dtype), list(layouts(shape, dtype))):
            if grad.numel() > 0 or dtype != torch.bool:
                check("threshold_backward", grad, tensor, 0)
    for other, threshold in itertools.product(DTYPES, [*NUMBERS, 1000, 1e50]):
        check("threshold_backward", random((9,), other), random((2, 9), dtype), threshold)
    values = extremes(dtype)
    check("threshold_backward", values[:, None], values, 1)


@each_dtype
@pytest.mark.parametrize("approximate", ["none", "tanh", "erf"])
def test_gelu_backward(check, dtype, approximate):
    options = {"approximate": approximate, "slack": 4}
    for shape in SHAPES if dtype in FLOATS else [(3,)]:
        for grad, tensor in itertools.product(layouts(shape, dtype), list(layouts(shape, dtype))):
            check("gelu_backward", grad, tensor, **options)
    line = torch.linspace(-110, 110, 70001).to(dtype)
    check("gelu_backward", torch.ones_like(line), line, **options)
    check("gelu_backward", random((4, 1), dtype), random((5,), torch.float64), approximate="tanh")


@each_dtype
def test_sum(check, dtype):
    all_dims = [None, [], [0], [-1], [1], [0, 2], [3, 1], [0, 0], [-1, 0], [4], [-5]]
    for tensor in all_layouts(dtype=dtype):
        check("sum", tensor, slack=20)
        for dims in all_dims:
            check("sum.dim_IntList", tensor, dims, len(dims or []) != 1, slack=20)
    for other in DTYPES:
        check("sum", random((3, 5), dtype).clamp(min=0), dtype=other, slack=4)
    check("sum", extremes(dtype))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int32], ids=str)
def test_large_sums(check, dtype):
    for tensor in all_layouts([(70001,), (300, 1100), (30000, 3), (40, 50, 41)], dtype):
        for dims in [None, [0], [-1], [0, tensor.dim() - 1]]:
            check("sum.dim_IntList", tensor, dims, slack=200 if dtype == torch.float32 else 1)


@each_dtype
def test_softmax(check, dtype):
    shapes = [*SHAPES, (130, 300), (3, 5000)] if dtype in FLOATS else [(3, 5)]
    for tensor, dim in itertools.product(all_layouts(shapes, dtype), [0, 1, -1, -3, 4]):
        check("_softmax", tensor, dim, False)
    for other in [None, *DTYPES]:
        check("softmax.int", random((3, 5), dtype), 1, other)
    pairs = torch.cartesian_prod(extremes(dtype), extremes(dtype))
    check("_softmax", pairs, 1, False)
    check("_softmax", pairs.t().contiguous(), 0, False)


@each_dtype
def test_softmax_backward(check, dtype):
    shapes = [*SHAPES, (130, 300), (3, 5000)] if dtype in FLOATS else [(3, 5)]
    for grad, dim in itertools.product(all_layouts(shapes, dtype), [0, 1, -1, -3, 4]):
        output = random(grad.shape).softmax(dim if -grad.dim() <= dim < grad.dim() else 0)
        check("_softmax_backward_data", grad, output.to(dtype), dim, dtype, slack=4)
    for shape in [(3, 5), (3, 1)]:
        grad = random((3, 5), dtype)
        check("_softmax_backward_data", grad, random(shape).softmax(1), 1, torch.float64, slack=4)


def test_cat(check):
    for shape in [*SHAPES, (2, 1, 4, 5), (2, 3, 1, 1), (2, 3, 2, 4, 5), (300, 257)]:
        for left, right in itertools.product(layouts(shape), list(layouts(shape))):
            for dim in [0, 1, -1, 4]:
                check("cat", [left, right, left], dim)
    for left, right, dim in itertools.product(SHAPES, SHAPES, [0, -1]):
        check("cat", [random(left), random(right)], dim)
    for left, right, shape in itertools.product(DTYPES, DTYPES, [(0,), (2, 3)]):
        check("cat", [random(shape, left), random((1, 3), right)])


def test_slice_and_select_backward(check):
    for grad, dim in itertools.product(all_layouts([(), (3,), (2, 3), (4, 1), (0, 3)]), [0, -1, 2]):
        for start, end, step in [(0, 2, 1), (1, 2**63 - 1, 2), (-3, 9, 1), (3, 1, 1), (0, 2, 0)]:
            check("slice_backward", grad, [4, 3], dim, start, end, step)
        for index in [0, -1, 3, -5]:
            check("select_backward", grad, [4, 3], dim, index)


@each_dtype
def test_nonzero(check, dtype):
    for tensor in all_layouts([*SHAPES, (70001,), (300, 257), (25000, 3)], dtype):
        check("nonzero", tensor, meta=False)
        check("nonzero", tensor * (random(tensor.shape) > 4), meta=False)
    check("nonzero", extremes(dtype), meta=False)


@each_number_dtype
def test_mm_and_bmm(check, dtype):
    sizes = [(3, 4, 5), (1, 7, 1), (0, 3, 2), (2, 0, 3), (7, 1, 9), (1, 300, 70), (67, 70, 71)]
    for m, k, n in sizes:
        for left, right in itertools.product(layouts((m, k), dtype), list(layouts((k, n), dtype))):
            check("mm", left, right, slack=50 if dtype.itemsize > 2 else 2)
        for left, right in zip(layouts((3, m, k), dtype), layouts((3, k, n), dtype), strict=True):
            check("bmm", left, right, slack=50 if dtype.itemsize > 2 else 2)
    for left, right in [((2, 3), (4, 2)), ((3,), (3, 2)), ((2, 2, 3), (3, 3, 2)), ((), ())]:
        check("mm", random(left, dtype), random(right, dtype))
        check("bmm", random(left, dtype), random(right, dtype))
    check("mm", random((2, 3), dtype), random((3, 2)), slack=10)
    check("mm", random((2, 3), torch.bool), random((3, 2), torch.bool))


@each_number_dtype
def test_addmm(check, dtype):
    factors = [(1, 1), (0, 1), (2, -3), (1, 0), (0.5, 1.5), (True, True), (0, 0)]
    for (m, k, n), (beta, alpha) in itertools.product(
        [(3, 4, 5), (3, 0, 5), (65, 66, 67)], factors
    ):
        if k == 0 and beta == 0.5 and dtype not in FLOATS:
            continue  # PyTorch truncates the factors, except on this path
        left, right = random((m, k), dtype), random((n, k), dtype).t()
        for shape in [(), (n,), (m, 1), (m, n), (m,), (1, m, n)]:
            slack = 100 if dtype.itemsize > 2 else 8
            check("addmm", random(shape, dtype), left, right, beta=beta, alpha=alpha, slack=slack)
    left, right = random((3, 4), dtype), random((4, 5), dtype)
    check("addmm", random((5,), torch.float64), left, right, slack=10)
    if dtype in FLOATS:
        check("addmm", torch.full((5,), math.nan, dtype=dtype), left, right, beta=0, slack=10)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=str)
def test_matmul_and_linear(check, dtype):
    lefts = [(), (4,), (3, 4), (0, 4), (2, 3, 4), (1, 3, 4), (5, 1, 3, 4), (0, 3, 4), (3, 0)]
    rights = [(), (4,), (3,), (4, 6), (2, 4, 6), (1, 4, 6), (3, 4, 6), (5, 2, 4, 1), (2, 0, 6)]
    for left_shape, right_shape in itertools.product(lefts, rights):
        for left in layouts(left_shape, dtype):
            for right in itertools.islice(layouts(right_shape, dtype), 0, None, 4):
                check("matmul", left, right, slack=10)
    for tensor, weight in itertools.product(all_layouts(lefts, dtype), [(6, 4), (6, 3), (2, 6, 4)]):
        for bias in [None, (6,), (), (5,)]:
            biases = [] if bias is None else [random(bias, dtype)]
            check("linear", tensor, random(weight, dtype), *biases, slack=10)
    check("linear", random((2, 3, 4), dtype), random((6, 4), dtype), random((3, 6), dtype), slack=9)
    check("linear", random((3, 4), dtype), random((4,), dtype), slack=10)
    check("matmul", random((2, 3, 4), dtype), random((4,), torch.float64))


def test_views(check):
    for tensor in all_layouts():
        for name in ["alias", "detach", "t", "squeeze"]:
            check(name, tensor)
        for dim in range(-tensor.dim() - 2, tensor.dim() + 2):
            check("squeeze.dim", tensor, dim)
            check("squeeze.dims", tensor, [dim, 0])
            check("unsqueeze", tensor, dim)
            check("transpose.int", tensor, dim, -1)
            for index in [0, 2, -1, -4, 7]:
                check("select.int", tensor, dim, index)
        for order in [*itertools.permutations(range(-1, tensor.dim() - 1)), (0, 0), (0,), (0, 9)]:
            check("permute", tensor, order)


def test_slice(check):
    bounds = [None, 0, 2, -1, -9, 9, 2**63 - 1]
    for tensor in all_layouts([(), (7,), (3, 0), (3, 5)]):
        for dim, start, end in itertools.product([0, -1], bounds, bounds):
            check("slice.Tensor", tensor, dim, start, end, 2 if end == 9 else 1)
        for dim, step in [(2, 1), (0, 0), (0, -1), (0, 100)]:
            check("slice.Tensor", tensor, dim, 1, None, step)


def test_reshapes(check):
    for tensor in all_layouts():
        shape = list(tensor.shape)
        targets = [[], [-1], [1, -1, 1], [-1, 3], [2, -1], [6, 20], [2, 12, 5], [2, 3, 2, 2, 5]]
        targets += [[0], [0, -1], [-1, -1], [-2], [5, 0, 1], shape, shape[::-1], [1, *shape, 1]]
        for name, target in itertools.product(["view", "_unsafe_view", "reshape"], targets):
            check(name, tensor, target)
        stretched = [4 if size == 1 else -1 for size in shape]
        for target in [*targets, stretched, [1, 2, *stretched], [0, 1, *shape], [-1, *shape]]:
            if shape or target != [0, -1]:  # PyTorch makes a tensor of size -1 from that
                check("expand", tensor, target)


def test_as_strided(check):
    shapes = [([], []), ([3, 2], [1, 3]), ([2, 2], [0, 1]), ([0, 9], [9, 9]), ([13], [1])]
    shapes += [([2], [-1]), ([-2], [1]), ([2, 2], [1]), ([2], [])]
    for (sizes, strides), offset in itertools.product(shapes, [None, 0, 6, 7, -1]):
        check("as_strided", random((12,))[2:], sizes, strides, offset)


@each_dtype
def test_casts(check, dtype):
    for other in DTYPES:
        for tensor in layouts((35, 70), dtype):
            check("_to_copy", tensor, dtype=other, slack=0)
        check("_to_copy", extremes(dtype), dtype=other, slack=0)
        check("to.dtype", random((3,), dtype), other, slack=0)
        check("to.device", random((3,), dtype), DEVICE, other, False, True, slack=0)


def test_memory_formats(check):
    shapes = [*SHAPES, (2, 1, 4, 5), (2, 3, 1, 1), (2, 1, 1, 1), (2, 0, 4, 5), (2, 3, 2, 4, 5)]
    for tensor, format in itertools.product(all_layouts(shapes), [None, *FORMATS]):
        for name in ["clone", "_to_copy", "to.dtype_layout", "zeros_like", "ones_like"]:
            check(name, tensor, memory_format=format)
        check("empty_like", tensor, memory_format=format, dtype=torch.int8, values=False)
        check("full_like", tensor, 2.5, memory_format=format)
        check("contiguous", tensor, memory_format=format or torch.contiguous_format)
        check(
            "empty.memory_format", tensor.shape, memory_format=format, device=DEVICE, values=False
        )


def test_copy(check):
    pairs = [(shape, shape) for shape in SHAPES] + [((3, 5), (5,)), ((5,), (1, 5)), ((3, 5), (3,))]
    for to_shape, from_shape in [*pairs, ((2, 3, 4, 5), (3, 1, 1)), ((300, 257), (300, 257))]:
        sources = [*layouts(from_shape), *layouts(from_shape, torch.int64)]
        for to, source in itertools.product(layouts(to_shape), sources):
            check("copy_", to, source)
    x = random((4, 4))
    for to, source in [(x, x), (x, x.t()), (x[1:], x[:-1]), (x[0], x[1]), (x[:, 0], x[:, 1])]:
        check("copy_", to, source, meta=False)


@each_dtype
def test_fills(check, dtype):
    for tensor in all_layouts(dtype=dtype):
        check("fill_.Scalar", tensor, 3)
        check("zero_", tensor)
    edges = [127.5, -128.5, 255, 256, -255, -256, -0.5, 70000, 2**40, 2.0**63, 1e39]
    for value in [*NUMBERS, *edges, math.inf, math.nan]:
        check("fill_.Scalar", random((3,), dtype), value)
        check("full", [2, 3], value, dtype=dtype, device=DEVICE)


@pytest.mark.parametrize("dtype", [None, *DTYPES], ids=str)
def test_factories(check, dtype):
    options = {"dtype": dtype, "device": DEVICE}
    for shape in [*SHAPES, (2, -1), (2**40, 2**40)]:
        check("zeros", shape, **options)
        check("ones", shape, **options)
        check("empty_strided", shape, list(range(len(shape))), values=False, **options)
    check("empty_strided", [2, 3], [1], **options)
    check("empty_strided", [2, 3], [1, -1], **options)
    for number in NUMBERS:
        check("full", [3], number, **options)
        check("scalar_tensor", number, **options)
        check("arange", number, **options)
        check("arange.start", number, 5, **options)
    ranges = [(0, 10, 3), (10, 0, -3), (5, 5, 1), (0, 1, 0), (0, 5, -1), (0, math.inf, 1)]
    ranges += [(0, 1, math.nan), (0, 2**63 - 1, 1), (0, 100, 1), (1.0, 9.0, 2.0), (0.5, 9.7, 1.5)]
    for start, end, step in [*ranges, (0, 1, 0.1), (2**60, 2**60 + 4096, 1024)]:
        check("arange.start_step", start, end, step, **options)


@each_dtype
def test_item(check, dtype):
    for name in ["item", "_local_scalar_dense"]:
        for tensor in [*all_layouts([(), (1, 1), (0,), (3,)], dtype), *extremes(dtype)]:
            check(name, tensor, meta=False)
