"""A write to an array that is passed as it is reaches the array whole, or there is an error."""

from pathlib import Path

import numpy as np
import pytest

import opyard

aten = opyard.ops.aten
FILES = Path(__file__).parents[1] / "programs/files"


def test_an_array_takes_no_values_that_require_grad():
    w = opyard.tensor([1.0, 2.0], requires_grad=True)
    for write in aten.add_, aten.copy_:
        with pytest.raises(RuntimeError, match='"self" was given values that require grad'):
            write(np.zeros(2, "f"), w)


def test_an_array_takes_values_that_have_no_gradient_to_lose():
    w = opyard.tensor([1.0, 2.0], requires_grad=True)
    array, whole = np.zeros(2, "f"), np.zeros(2, "i")
    aten.add_(array, w.detach())
    with opyard.no_grad():
        aten.add_(array, w)
    aten.copy_(whole, w)
    assert (array.tolist(), whole.tolist()) == ([2, 4], [1, 2])


@pytest.mark.parametrize("shape", [0, 2, 6, (2, 2)])
def test_an_out_array_of_another_shape_is_an_error(shape):
    reason = "borrowed memory" if shape == 2 else r'"out" has shape .* anew as \[4\]'
    with pytest.raises(ValueError, match=reason):
        aten.add(np.ones(4, "f"), 1, out=np.zeros(shape, "f"))


def test_an_out_array_may_have_gaps_or_no_elements():
    array = np.zeros((4, 1), "f")
    aten.add(np.ones((2, 1), "f"), 1, out=array[::2])
    aten.add(np.ones(0, "f"), 1, out=np.zeros(0, "f"))
    assert array.ravel().tolist() == [2, 0, 2, 0]


def test_an_array_in_a_list_is_not_resized(lib):
    op = lib.define("fill(Tensor(a!)[] all) -> ()")

    def fill(tensors):
        for each in tensors:
            each._ops.aten.add(np.ones(3, "f"), 1, out=each)

    lib.impl(op, fill, "CPU")
    array, tensor = np.zeros(3, "f"), opyard.tensor([0.0])
    op([array, tensor])
    assert array.tolist() == tensor.tolist() == [2, 2, 2]
    with pytest.raises(ValueError, match='"all" has shape'):
        op([array, np.zeros(5, "f")])


def test_an_empty_pytorch_tensor_is_not_resized(torch):
    with pytest.raises(ValueError, match=r'"out" has shape \[0\]'):
        aten.add(torch.ones(4), 1, out=torch.empty(0))


@pytest.mark.parametrize(
    "write",
    [
        lambda x: aten.mul_(x, 10),
        lambda x: aten.mul_(x[1:], 10),
        lambda x: aten.neg(np.ones(3, "f"), out=x),
        lambda x: opyard.from_dlpack(x)[1:].copy_(5),
        lambda x: opyard.load(FILES / "overwrite.pt2")(x),
    ],
)
def test_pytorchs_backward_notices_a_write(torch, write):
    x = torch.tensor([1.0, 2.0, 3.0])
    loss = (torch.ones(3, requires_grad=True) * x).sum()
    write(x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_read_leaves_pytorchs_version(torch):
    x = torch.ones(3)
    aten.add_(np.zeros(3, "f"), aten.view(x, [3]))
    opyard.load(FILES / "cache.pt2")(x)
    assert x._version == 0


def test_writes_to_a_tensor_of_pytorchs_inference_mode(torch):
    with torch.inference_mode():
        x = torch.ones(2)
        aten.mul_(x, 3)
    assert x.tolist() == [3, 3]
