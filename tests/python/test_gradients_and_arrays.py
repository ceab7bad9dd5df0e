"""Where arrays meet autograd, a gradient is right or there is an error."""

import copy
import functools
import types
from pathlib import Path

import numpy as np
import pytest

import opyard
from opyard import Tensor


@pytest.fixture
def w(rt):
    return opyard.tensor([2.0, 3.0], requires_grad=True, runtime=rt)


def slopes(result, w):
    return opyard.grad((w + result).sum(), w)[0].tolist()


def through(lib, kernel, w, key=""):
    op = lib.define("f(Tensor x) -> Tensor")
    lib.impl(op, kernel, key)
    return op(w)


@pytest.mark.parametrize(
    "leave",
    [
        np.square,
        np.asarray,
        np.from_dlpack,
        np.mean,
        memoryview,
        opyard.tensor,
        Tensor.numpy,
        Tensor.__array__,
        lambda w: np.ones(2) ** w,
        lambda w: np.ones(2).__iadd__(w),
        lambda w: np.concatenate([w, w]),
        lambda w: np.array([w[0], w[1]]),
        lambda w: opyard.tensor([w[0], w[1]]),
        lambda w: copy.deepcopy(w * 1),
    ],
)
def test_a_tensor_that_requires_grad_stays_in_the_graph(w, leave):
    with pytest.raises((RuntimeError, BufferError), match=r"requires grad.*detach\(\)"):
        leave(w)
    leave(w.detach())
    with opyard.no_grad():
        leave(w)


def test_plain_values_can_always_be_read(w):
    assert (w.tolist(), w[0].item(), float(w[1]), f"{w[0]:.1f}") == ([2, 3], 2, 3, "2.0")
    assert w.to(opyard.bfloat16).tolist() == [2, 3] and "2., 3." in repr(w)
    assert slopes(np.float32([5, 7]) * w, w) == [6, 8]


def filled_by_numpy(x):
    out = x.detach() * 0
    np.square(x.numpy(), out=out.numpy())
    return x + out


@pytest.mark.parametrize("key", ["", "Autograd"])
@pytest.mark.parametrize(
    "kernel",
    [
        lambda x: x.numpy() ** 2,
        lambda x: x.detach().numpy() ** 2,
        lambda x: x.numpy(),
        np.square,
        lambda x: x + opyard.from_dlpack(np.square(x)),
        lambda x: x * (x + 1).numpy(),
        lambda x: x * float(x.numpy().sum()),
        lambda x: x * x.sum().item(),
        lambda x: x * opyard.tensor(x.tolist()),
        lambda x: opyard.tensor([float(each) ** 2 for each in x]),
        filled_by_numpy,
    ],
)
def test_a_kernel_without_a_backend_that_leaves_the_operators(lib, w, kernel, key):
    result = through(lib, kernel, w, key)
    assert result.tolist() == opyard.tensor(kernel(w.detach())).tolist()
    with pytest.raises(RuntimeError, match=r"(?s)demo::f.*outside the operators.*impl_backward"):
        slopes(result, w)


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (lambda x: x.detach(), [1, 1]),
        (lambda x: x._ops.aten.zeros_like(x), [1, 1]),
        (lambda x: opyard.tensor([5.0, 7.0]), [1, 1]),
        (lambda x: x * np.float32([5, 7]) + 0.5, [6, 8]),
        (lambda x: x * x.detach().numpy(), [3, 4]),
        (lambda x: x * (x.numpy() > 2), [1, 2]),
        (lambda x: x * x if np.isfinite(x).all() else x, [5, 7]),
        (lambda x: x * x if x.sum().item() > 0 else x, [5, 7]),
        (lambda x: x * 0.5 if repr(x) and x[0] and int(x[1]) else x, [1.5, 1.5]),
        (lambda x: x + (np.square(x) - x).detach(), [2, 2]),
        (lambda x: x.new_empty(2).copy_(x).__imul__(x), [5, 7]),
    ],
)
def test_a_kernel_without_a_key_that_loses_nothing(lib, w, kernel, expected):
    assert slopes(through(lib, kernel, w), w) == expected


def test_a_backends_kernel_may_read_its_arguments_but_no_captured_weight(lib, w):
    op = lib.define("f(Tensor x) -> Tensor")
    lib.impl(op, lambda x: x.contiguous().numpy() * w.numpy(), "CPU")
    assert op(w).tolist() == [4, 9]
    with pytest.raises(RuntimeError, match="requires grad"):
        op(w.detach())


@pytest.fixture
def double(rt):
    @opyard.custom_op("demo::double", runtime=rt)
    def double(x: Tensor) -> Tensor: ...

    return double


def test_a_kernel_and_a_backward_may_each_reuse_an_array(double, w):
    forward, backward = np.empty((2, 2), "f")
    double.impl("cpu")(lambda x: np.multiply(x, 2, out=forward))
    double.impl_save_for_backward()(lambda inputs, output: inputs.x.numpy())
    double.impl_backward()(lambda ctx, saved, grad: {"x": np.multiply(grad, 2, out=backward)})
    assert slopes(double(w) * double(w * 5), w) == [81, 121]


@pytest.mark.parametrize("export", [Tensor.numpy, memoryview])
def test_a_saved_array_is_a_copy(double, w, export):
    double.impl("cpu")(lambda x: x * x)
    double.impl_save_for_backward()(lambda inputs, output: export(inputs.x))
    double.impl_backward()(lambda ctx, saved, grad: {"x": grad * saved * 2})
    result = double(w)
    w.detach().numpy()[:] = 0
    assert slopes(result, w) == [5, 7]


def test_a_backward_may_not_write_to_its_gradient(double, w):
    double.impl("cpu")(lambda x: x * 2)
    double.impl_save_for_backward()(lambda inputs, output: None)
    double.impl_backward()(lambda ctx, saved, grad: {"x": grad.numpy().__imul__(2)})
    with pytest.raises(RuntimeError, match="wrote to a gradient"):
        slopes(double(w), w)


@pytest.mark.parametrize(
    "hide",
    [
        lambda x: types.SimpleNamespace(kept=[x]),
        lambda x: types.SimpleNamespace(kept=x.numpy()),
        lambda x: lambda: x,
        lambda x: functools.partial(print, x),
    ],
)
def test_nothing_is_saved_where_a_change_would_go_unnoticed(double, w, hide):
    double.impl("cpu")(lambda x: x * 2)
    double.impl_save_for_backward()(lambda inputs, output: hide(inputs.x))
    double.impl_backward()(print)
    with pytest.raises(TypeError, match="would go unnoticed"):
        double(w)


def expect_refill_to_be_noticed(w, factor, array_of):
    result = w * factor
    array_of()[1] = 9
    with pytest.raises(RuntimeError, match=r'(?s)"other".*refilled.*copy'):
        slopes(result, w)
    assert slopes(w * factor, w) == [6, 10]


def test_an_array_that_is_refilled_after_it_was_saved(w):
    for share in (lambda array: array, opyard.from_dlpack):
        array = np.float32([5, 7])
        expect_refill_to_be_noticed(w, share(array), array.view)
    for export in (Tensor.numpy, np.from_dlpack, memoryview):
        early, late = opyard.tensor([5.0, 7.0]), opyard.tensor([5.0, 7.0])
        expect_refill_to_be_noticed(w, early, functools.partial(np.asarray, export(early)))
        expect_refill_to_be_noticed(w, late, functools.partial(export, late))


def test_no_gradient_passes_a_loaded_program(rt):
    model = opyard.load(Path(__file__).parents[1] / "programs/files/overwrite.pt2", runtime=rt)
    w = opyard.tensor([1.0, 2.0, 3.0], requires_grad=True, runtime=rt)
    written = w * 1
    result = model(written)
    assert (result.tolist(), written.tolist()) == ([3, 5, 7], [2, 4, 6])
    for each in (result, written):
        with pytest.raises(RuntimeError, match=r"(?s)a loaded program.*Detach its inputs"):
            slopes(each, w)
    with opyard.no_grad():
        assert not model(written).requires_grad


def test_a_pytorch_tensor_that_is_refilled_after_it_was_saved(w, torch):
    theirs = torch.tensor([5.0, 7.0])
    expect_refill_to_be_noticed(w, theirs, lambda: theirs)


def test_pytorch_gets_no_tensor_that_requires_grad(w, torch):
    for leave in (torch.from_dlpack, torch.as_tensor, torch.tensor, torch.ones(2).__iadd__):
        with pytest.raises(BufferError, match="detach"):
            leave(w)
    assert slopes(torch.tensor([5.0, 7.0]) * w, w) == [6, 8]
