"""Abstract impls, fake tensors and symbolic sizes."""

import numpy as np
import pytest

import opyard


@pytest.fixture
def op(lib):
    op = lib.define("f(Tensor x) -> Tensor")
    lib.impl(op, lambda x: x.clone(), "CPU")
    return op


def call_fake(rt, op, abstract, shapes="data_dependent"):
    with opyard.impl_abstract(op)(abstract), opyard.FakeMode(shapes, runtime=rt):
        return op(rt.ops.aten.ones([4]))


def test_one_function_serves_meta_and_fake_tensors_until_it_is_removed(rt, op):
    @opyard.impl_abstract("demo::f", runtime=rt)
    def abstract(x):
        return x.new_empty(x.shape[0] * 2, dtype=opyard.int8)

    meta = rt.ops.aten.ones([3], device="meta")
    assert (op(meta).shape, op(meta).device.type, abstract(meta).shape) == ((6,), "meta", (6,))
    with opyard.FakeMode(runtime=rt):
        fake = op(rt.ops.aten.ones([3], device="cuda"))
    assert repr(fake) == "tensor(..., shape=(6,), dtype=int8, device='cuda:0', fake=True)"
    with pytest.raises(BufferError, match="no data"):
        fake.numpy()
    with pytest.raises(RuntimeError, match=r"test_abstract\.py"):
        opyard.impl_abstract(op)(print)
    abstract.remove()
    with pytest.raises(NotImplementedError, match="abstract"):
        op(meta)
    assert not rt.ops.aten.ones([1]).is_fake


@pytest.mark.parametrize("key", ["Meta", "CompositeImplicitAutograd"])
def test_it_is_refused_where_meta_is_served(lib, op, key):
    lib.impl(op, print, key)
    with pytest.raises(RuntimeError, match=key):
        opyard.impl_abstract(op)(print)


def test_it_needs_a_definition(rt):
    with pytest.raises(RuntimeError, match="not defined"):
        opyard.impl_abstract("demo::absent", runtime=rt)(print)


def test_the_context(rt, lib, op):
    contexts = []

    def note(x):
        contexts.append(opyard.get_ctx())
        return x.new_empty(1)

    call_fake(rt, op, note, "fixed")
    lib.impl(lib.define("real(Tensor x) -> Tensor"), note, "CPU")
    rt.ops.demo.real(np.ones(1))
    assert contexts[1] is None and opyard.get_ctx() is None
    with pytest.raises(RuntimeError, match="only while an abstract impl runs"):
        contexts[0].new_dynamic_size()
    with opyard.impl_abstract(op)(note), pytest.raises(RuntimeError, match="meta"):
        op(rt.ops.aten.ones([1], device="meta"))


def dynamic(**bounds):
    return lambda x: x.new_empty(opyard.get_ctx().new_dynamic_size(**bounds))


@pytest.mark.parametrize("bounds", [{}, {"min": 2, "max": 10}, {"max": 1}, {"min": 3, "max": 3}])
def test_dynamic_sizes(rt, op, bounds):
    (size,) = call_fake(rt, op, dynamic(**bounds)).shape
    assert isinstance(size, opyard.SymInt)
    assert (repr(size), size.min, size.max) == ("u0", bounds.get("min", 0), bounds.get("max"))


@pytest.mark.parametrize(
    ("abstract", "shapes", "error"),
    [
        (dynamic(), "fixed", opyard.DataDependentError),
        (dynamic(), "symbolic", opyard.DataDependentError),
        (dynamic(min=-1), "data_dependent", ValueError),
        (dynamic(min=5, max=3), "data_dependent", ValueError),
        (lambda x: dynamic(max=dynamic()(x).shape[0])(x), "data_dependent", ValueError),
        (dynamic(max=1.5), "data_dependent", TypeError),
        (dynamic(), "dynamic", ValueError),
    ],
)
def test_refused_dynamic_sizes(rt, op, abstract, shapes, error):
    with pytest.raises(error):
        call_fake(rt, op, abstract, shapes)


def test_a_minimum_alone(rt, op):
    (size,) = call_fake(rt, op, dynamic(min=2)).shape
    assert (size.min, size.max) == (2, None)


def test_symbols_flow_through_operators(rt, lib):
    aten = rt.ops.aten
    rows = lib.define("rows(Tensor x, SymInt n, SymInt[] more) -> SymInt")
    lib.impl(rows, lambda x, n, more: x.shape[0] + n + sum(more))
    with opyard.FakeMode(runtime=rt) as mode:
        x = mode.from_tensor(np.ones((3, 2)).T)
        assert (x.shape, x.stride(), x.dtype, x.is_fake) == ((2, 3), (1, 2), opyard.float64, True)
        both = aten.cat([aten.nonzero(x), aten.nonzero(x)])
        assert str(both.shape) == "(u0 + u1, 2)"
        batch = mode.symbol("batch", min=1)
        assert (aten.ones([batch, 3]) @ aten.ones([3, 5])).shape == (batch, 5)
        assert rows(x, batch, [1, batch]) == 2 * batch + 3
        with pytest.raises(opyard.DataDependentError, match="batch"):
            aten.unsqueeze(x, batch)


def test_arithmetic_and_comparisons():
    n = opyard.FakeMode().symbol("n", min=1, max=8)
    assert (n + 1) * 2 - n - n == 2 and type(n - n) is int
    assert 4 * n // 2 == n + n and 4 * n % 2 == 0 and (-n).min == -8
    assert n > 0 and n <= 8 and n != 9 and n and n != "n" and {n: 1}[n + 0] == 1
    assert opyard.sym_max(n, 8) == 8 and opyard.sym_min(n, 4).max == 4
    with pytest.raises(opyard.DataDependentError, match="n"):
        n > 4  # noqa: B015
    with pytest.raises(opyard.DataDependentError):
        range(n)
    with pytest.raises(ZeroDivisionError):
        n // 0
    with pytest.raises(TypeError):
        n + 0.5


def test_gradients_of_fake_tensors(rt):
    with opyard.FakeMode(runtime=rt) as mode:
        x = rt.ops.aten.ones([mode.symbol("n", min=2), 3]).requires_grad_()
        (x * x).sum().backward()
    assert x.grad.is_fake and x.grad.shape == x.shape
