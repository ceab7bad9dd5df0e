import threading
from pathlib import Path

import numpy as np
import pytest

import opyard

LAYERS = Path(__file__).parents[1] / "programs/files/layers.pt2"
ADD_RELU = "add_relu(Tensor a, Tensor b) -> Tensor"


def text_of(rt, lib, schema, function):
    with opyard.bind_pattern_to_op(lib, schema)(function):
        return getattr(rt.ops.demo, schema.partition("(")[0]).default.equivalent.splitlines()


def test_a_function_becomes_an_operator_that_runs_as_its_pattern(rt, lib):
    @opyard.bind_pattern_to_op(lib, ADD_RELU)
    def add_relu(a, b):
        return rt.ops.aten.relu(rt.ops.aten.add(a, b))

    op = rt.ops.demo.add_relu.default
    assert op.equivalent == "v0 = aten::add.Tensor(a, b)\nv1 = aten::relu(v0)\nreturn v1"
    assert rt.ops.aten.relu.default.equivalent is None
    x = np.array([1, -2], np.float32)
    assert op(x, x).tolist() == add_relu(x, x).tolist() == [2, 0]
    add_relu.remove()
    assert not hasattr(rt.ops, "demo")


def test_a_program_gets_the_fused_kernel_unless_told_otherwise(rt, lib):
    seen = []
    opyard.bind_pattern_to_op(lib, ADD_RELU)(lambda a, b: (a + b).relu())

    def kernel(a, b):
        seen.append(b.shape)
        return np.maximum(a.numpy() + b.numpy(), 0)

    lib.impl("add_relu", kernel, "CPU")
    x = np.ones((2, 4), np.float32)
    plain = opyard.load(LAYERS, runtime=rt, optimize=False)(x)
    assert seen == []
    np.testing.assert_allclose(opyard.load(LAYERS, runtime=rt)(x), plain, rtol=1e-5)
    assert seen == [(8,)]


def test_a_replacement_packs_constants_once(rt, lib):
    packed = []
    lib.define("pack(Tensor x) -> Tensor")
    lib.impl("pack", lambda x: packed.append(x.shape) or -x, "CPU")
    opyard.bind_pattern_to_op(
        lib, ADD_RELU, replacement=lambda a, b: (a - rt.ops.demo.pack(b)).relu(), constants="b"
    )("aten::relu(aten::add.Tensor(a, b))")
    model, x = opyard.load(LAYERS, runtime=rt), np.ones((2, 4), np.float32)
    for _ in range(2):
        expected = opyard.load(LAYERS, runtime=rt, optimize=False)(x)
        np.testing.assert_allclose(model(x), expected, rtol=1e-5)
    assert packed == [(8,)]


def test_calls_are_spelt_as_an_export_spells_them(rt, lib):
    def pattern(x, dim, *, scale):
        values, _ = rt.ops.aten.max(scale * x**2, dim, keepdim=True)
        return (1 - values).view(-1, 1).to(opyard.float64), (x > 0.5).sum(dim) / 2

    assert text_of(
        rt, lib, "f(Tensor x, int dim, *, float scale) -> (Tensor, Tensor)", pattern
    ) == [
        "v0 = aten::pow.Tensor_Scalar(x, 2)",
        "v1 = aten::mul.Tensor(v0, scale)",
        "v2, v3 = aten::max.dim(v1, dim, keepdim=True)",
        "v4 = aten::rsub.Scalar(v2, 1)",
        "v5 = aten::view(v4, [-1, 1])",
        "v6 = aten::to.dtype(v5, float64)",
        "v7 = aten::gt.Scalar(x, 0.5)",
        "v8 = aten::sum.dim_IntList(v7, dim, False)",
        "v9 = aten::div.Tensor(v8, 2)",
        "return v6, v9",
    ]


def test_traced_patterns_compute_what_their_functions_do(rt, lib):
    def pattern(v0, scale):
        ones = rt.ops.aten.ones([2], device=opyard.device("cpu"))
        return rt.ops.aten.gelu(rt.ops.aten.cat([v0 * scale, -ones]), approximate="tanh")

    opyard.bind_pattern_to_op(lib, "f(Tensor v0, float scale) -> Tensor")(pattern)
    x = opyard.tensor([1.0, -2.0])
    assert rt.ops.demo.f(x, 0.5).tolist() == pattern(x, 0.5).tolist()


def test_python_s_operators_and_spread_sizes_are_traced(rt, lib):
    def pattern(x):
        return (abs(x) % 3 + x // 2 + 2**x).repeat(2, 1).permute(1, 0) * (~(x > 0) | (x > 1)).t()

    x = np.array([[-4, 1, 2]], np.float32)
    expected = np.tile(abs(x) % 3 + x // 2 + 2**x, (2, 1)).T * (~(x > 0) | (x > 1)).T
    op = opyard.bind_pattern_to_op(lib, "f(Tensor x) -> Tensor")(pattern)
    assert op(x).tolist() == expected.tolist()


def test_an_operator_that_exists_is_bound_by_name(rt, lib):
    op = lib.define(ADD_RELU)
    opyard.bind_pattern_to_op(lib, op)(lambda a, b: (a + b).relu())
    assert op(opyard.tensor([1.0]), opyard.tensor([-3.0])).tolist() == [0]
    with pytest.raises(ValueError, match="absent is not defined"):
        opyard.bind_pattern_to_op(lib, "absent")(lambda a: a.relu())


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        (lambda a, b: a + b if a else b, "cannot branch"),
        (lambda a, b: b.view(a.shape), "read a shape"),
        (lambda a, b: a + b + np.ones(2), "cannot hold a ndarray"),
        (lambda a, b: None, "returns None"),
        (lambda a, b: a.add("b"), "fit no overload of aten::add"),
        (lambda a, b: a.relu(), 'does not use "b"'),
        (lambda a, b: a.add_(b), "functional form"),
    ],
)
def test_mistakes_are_explained_and_leave_nothing_behind(rt, lib, pattern, words):
    with pytest.raises(TypeError, match=words):
        opyard.bind_pattern_to_op(lib, ADD_RELU)(pattern)
    assert not hasattr(rt.ops, "demo")
    assert rt.ops.aten.neg(opyard.tensor([1.0])).tolist() == [-1]


def test_other_threads_are_not_traced(rt, lib):
    results = []

    def pattern(a, b):
        other = threading.Thread(target=lambda: results.append(rt.ops.aten.ones([1]).tolist()))
        other.start()
        other.join()
        return a + b

    assert len(text_of(rt, lib, ADD_RELU, pattern)) == 2
    assert results == [[1]]


def test_dialects_hold_only_their_own_operators(rt):
    assert opyard.dialects.edge.aten.add.Tensor is opyard.ops.aten.add.Tensor
    assert opyard.dialects.aten.aten.relu_ is opyard.ops.aten.relu_
    edge, execution = rt.dialects.edge.aten, rt.dialects.execution.aten
    assert edge.add(opyard.tensor([1.0]), 2).tolist() == [3]
    assert "Tensor" in dir(edge.add) and "out" not in dir(edge.add)
    with pytest.raises(TypeError, match="no overload in"):
        edge.add(opyard.tensor([1.0]), opyard.tensor([1.0]), out=opyard.tensor([1.0]))
    assert execution.add.out is rt.ops.aten.add.out
    with pytest.raises(AttributeError, match=r"writes to an argument\. Use aten::relu\."):
        _ = edge.relu_
    with pytest.raises(AttributeError, match=r"Use aten::add\.out"):
        _ = execution.add.Tensor
    with pytest.raises(AttributeError, match='Did you mean "relu"'):
        _ = edge.rleu


def test_a_namespace_joins_the_backend_dialect_with_its_first_pattern(rt, lib):
    lib.define("plain(Tensor x) -> Tensor")
    with pytest.raises(AttributeError, match="no pattern is bound"):
        _ = rt.dialects.backend.demo
    with opyard.bind_pattern_to_op(lib, ADD_RELU)(lambda a, b: (a + b).relu()):
        assert rt.dialects.backend.demo.add_relu is rt.ops.demo.add_relu
        assert "demo" in dir(rt.dialects.backend)
    assert "demo" not in dir(rt.dialects.backend)
