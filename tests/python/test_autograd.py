"""Gradients: of built-in operators, of custom ones, and the fallback."""

import collections
import threading
import types
import weakref

import numpy as np
import pytest
from conftest import BUNDLED

import opyard
from opyard import Tensor


@pytest.fixture
def x(rt):
    return rt.ops.aten.clone(np.float32([1, 2])).requires_grad_()


@pytest.fixture
def f(rt):
    @opyard.custom_op("demo::f", runtime=rt)
    def f(x: Tensor, y: Tensor, n: int) -> Tensor: ...

    f.impl("cpu")(lambda x, y, n: x.numpy() * y.numpy() * n)
    return f


def test_a_network_has_pytorchs_gradients(torch):
    def loss(aten, data, weight, bias):
        hidden = aten.gelu(aten.linear(data, weight, bias))[1:]
        return (aten.softmax(hidden, -1) * hidden / 2 - 1).sum()

    theirs = [torch.randn(shape, requires_grad=True) for shape in [(4, 3), (5, 3), (5,)]]
    ours = [opyard.tensor(each.detach(), requires_grad=True) for each in theirs]
    loss(torch.ops.aten, *theirs).backward()
    loss(opyard.ops.aten, *ours).backward()
    for mine, expected in zip(ours, theirs, strict=True):
        torch.testing.assert_close(torch.from_dlpack(mine.grad), expected.grad)


def test_accumulating_and_stepping(x):
    y = x * x
    assert x.grad is None and x.is_leaf and y.requires_grad and not y.is_leaf
    y.backward(np.float32([1, 10]), retain_graph=True)
    y.sum().backward()
    assert x.grad.tolist() == [4, 44]
    with pytest.raises(RuntimeError, match="retain"):
        y.sum().backward()
    with pytest.raises(RuntimeError, match="leaf"):
        x -= 1
    with opyard.no_grad():
        x -= x.grad / 4
    x.grad = None
    assert (x.tolist(), x.grad, x.requires_grad) == ([0, -9], None, True)
    x.requires_grad = False
    assert not (x * 2).requires_grad


def test_augmented_assignment_has_a_gradient(x):
    y = x * 1
    y *= y
    y.sum().backward()
    assert x.grad.tolist() == [2, 4]


def test_grad(x):
    unused = x.detach().clone().requires_grad_()
    found = opyard.grad([x * 3, x.sum()], [x, unused], [np.ones(2, "f"), None], allow_unused=True)
    assert (found[0].tolist(), found[1], x.grad) == ([4, 4], None, None)
    with pytest.raises(NotImplementedError):
        opyard.grad(x.sum(), x, create_graph=True)
    with pytest.raises(TypeError, match=r"opyard\.Tensor"):
        opyard.grad(x.sum(), np.ones(2))
    with pytest.raises(ValueError, match="2 gradients"):
        opyard.grad(x.sum(), x, [None, None])


def test_modes_nest_and_hold_for_every_runtime_on_one_thread(x):
    def is_recorded():
        return (x * 2).requires_grad

    elsewhere = []
    with opyard.no_grad():
        late = opyard.Runtime(text=BUNDLED)
        assert not is_recorded() and not late.ops.aten.neg(x).requires_grad
        assert opyard.enable_grad()(is_recorded)() and not opyard.is_grad_enabled()
        thread = threading.Thread(target=lambda: elsewhere.append(is_recorded()))
        thread.start()
        thread.join()
    assert elsewhere == [True] and opyard.is_grad_enabled(runtime=late)
    with pytest.raises(KeyError), opyard.inference_mode(), opyard.enable_grad():
        assert not is_recorded()
        raise KeyError
    assert is_recorded() and not opyard.no_grad()(is_recorded)()
    with pytest.raises(TypeError, match="after the call has returned"):
        opyard.no_grad()(lambda: (yield))


def test_a_custom_backward_gets_what_was_saved(f, x):
    Pair = collections.namedtuple("Pair", "tensor array")
    f.impl_save_for_backward()(
        lambda inputs, output: {"n": inputs.n, "rest": [Pair(inputs.y, np.ones(2, "f")), (output,)]}
    )

    @f.impl_backward()
    def backward(ctx, saved, grad):
        pair, (output,) = saved["rest"]
        assert (ctx.needs_input_grad.x, ctx.needs_input_grad[1:]) == (True, (False, False))
        assert output.tolist() == [6, 16] and not output.requires_grad
        return {"x": grad.numpy() * pair.tensor.numpy() * pair.array * saved["n"], "y": None}

    f(x, np.float32([3, 4]), 2).sum().backward()
    assert x.grad.tolist() == [6, 8]


def test_a_saved_tensor_is_checked_and_freed(f, x):
    def save(inputs, output):
        extra = np.ones(1)
        alive.append(weakref.ref(extra))
        return {"deep": [inputs.y, output, extra]}

    alive = []
    f.impl_save_for_backward()(save)
    f.impl_backward()(lambda ctx, saved, grad: {"x": grad, "y": None})
    y = opyard.tensor([3.0, 4.0])
    f(x, y, 1)
    assert alive[0]() is None
    result = f(x, y, 1).sum()
    y += 1
    with pytest.raises(RuntimeError, match="in place"):
        result.backward()


def test_a_tensor_hidden_in_an_object_is_refused(f, x):
    f.impl_save_for_backward()(lambda inputs, output: types.SimpleNamespace(kept=output))
    f.impl_backward()(print)
    with pytest.raises(TypeError, match="inside a SimpleNamespace"):
        f(x, x, 1)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (lambda grad: {"x": grad}, '"y"'),
        (lambda grad: {"x": grad, "y": None, "n": None}, '"n"'),
        (lambda grad: {"x": grad[:1], "y": None}, "shape"),
        (lambda grad: {"x": 1.0, "y": None}, "gave float"),
        (lambda grad: {"\ud800": grad}, "ud800"),
        (lambda grad: (grad, None), "must return a dict"),
    ],
)
def test_wrong_gradients(f, x, returned, message):
    f.impl_save_for_backward()(lambda inputs, output: None)
    f.impl_backward()(lambda ctx, saved, grad: returned(grad))
    with pytest.raises(RuntimeError, match=message):
        f(x, x, 1).sum().backward()
    assert x.grad is None


def test_an_exception_in_a_backward_comes_back_as_itself(f, x):
    error = ArithmeticError()

    def backward(ctx, saved, grad):
        raise error

    f.impl_save_for_backward()(lambda inputs, output: None)
    f.impl_backward()(backward)
    with pytest.raises(ArithmeticError) as caught:
        f(x, x, 1).sum().backward()
    assert caught.value is error and caught.traceback[-1].name == "backward"


def test_missing_parts(f, x):
    with pytest.raises(RuntimeError, match="backward"):
        f(x, x, 1)
    assert f(x.detach(), x.detach(), 1).tolist() == [1, 4]
    f.impl_backward()(print)
    with pytest.raises(RuntimeError, match="save_for_backward"):
        f(x.detach(), x.detach(), 1)


def test_output_differentiability(rt, x):
    @opyard.custom_op("demo::three", runtime=rt)
    def three(x: Tensor) -> tuple[Tensor, Tensor, int]: ...

    seen = []
    three.impl("cpu")(lambda x: (x * 1, x * 1, 0))
    three.impl_save_for_backward()(lambda inputs, output: seen.append(output[2]))
    with pytest.raises(RuntimeError, match="output_differentiability"):
        three.impl_backward([True])(print)
    with pytest.raises(TypeError, match="a bool for each"):
        three.impl_backward(print)
    three.impl_backward([True, False, False])(lambda _, __, *all: seen.extend(all) or {"x": all[0]})
    first, second, _ = three(x)
    assert first.requires_grad and not second.requires_grad
    first.sum().backward()
    assert [seen[0], seen[1].tolist(), seen[2].tolist(), seen[3]] == [0, [1, 1], [0, 0], None]


def test_the_fallback(rt, lib, x):
    op = lib.define("raw(Tensor x) -> Tensor")
    lib.impl(op, lambda x: x.numpy() * 2, "CPU")
    assert opyard.autograd_fallback(runtime=rt) == "error"
    with pytest.raises(RuntimeError, match="demo::raw"):
        op(x).sum().backward()
    assert opyard.set_autograd_fallback("warn", runtime=rt) == "error"
    with pytest.warns(opyard.OpyardWarning, match="demo::raw") as seen:
        op(x).sum().backward()
    assert seen[0].filename == __file__ and x.grad is None
    opyard.set_autograd_fallback("nothing", runtime=rt)
    assert not op(x).requires_grad and opyard.autograd_fallback() == "error"
    with pytest.raises(ValueError, match="'loud'"):
        opyard.set_autograd_fallback("loud")


def test_a_graph_outlives_its_operator_but_not_its_runtime(rt, f, x):
    f.impl_save_for_backward()(lambda inputs, output: None)
    f.impl_backward()(lambda ctx, saved, grad: {"x": grad, "y": grad})
    early, late = f(x, x, 1).sum(), f(x, x, 1).sum()
    f.destroy()
    early.backward()
    assert x.grad.tolist() == [2, 2]
    rt.close()
    with pytest.raises(RuntimeError, match="Runtime is closed"):
        late.backward()
