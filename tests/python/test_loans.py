"""A tensor in a PyTorch tensor's memory does not read it once PyTorch has freed it."""

import gc
import pickle
import weakref
from pathlib import Path

import numpy as np
import pytest

import opyard

aten = opyard.ops.aten
FILES = Path(__file__).parents[1] / "programs/files"
USES = [
    lambda t: t.sum(),
    lambda t: t + 1,
    lambda t: aten.cat([t, t]),
    lambda t: t.copy_(0),
    lambda t: t.tolist(),
    lambda t: t.numpy(),
    lambda t: t.__dlpack__(),
    lambda t: opyard.load(FILES / "cache.pt2")(t),
    pickle.dumps,
]
MOVES = [
    lambda x: x.share_memory_(),
    lambda x: x.resize_(1000),
    lambda x: x.untyped_storage().resize_(0),
]
EXPORTS = [
    lambda torch, t: t.numpy(),
    lambda torch, t: np.from_dlpack(t),
    lambda torch, t: torch.from_dlpack(t),
]


@pytest.mark.parametrize(
    "borrow", [opyard.from_dlpack, lambda x: aten.view(x, [-1])[:], lambda x: aten.split(x, 3)[0]]
)
@pytest.mark.parametrize("move", MOVES)
def test_moved_memory_is_an_error(torch, borrow, move):
    x = torch.ones(3)
    view = borrow(x)
    copy = view.clone()
    move(x)
    for use in USES:
        with pytest.raises(BufferError, match="PyTorch has since moved"):
            use(view)
    assert copy.tolist() == [1, 1, 1]


@pytest.mark.parametrize("borrow", [lambda x: x, lambda x: x[1:], opyard.from_dlpack])
@pytest.mark.parametrize("move", MOVES)
def test_a_backward_does_not_read_moved_memory(torch, borrow, move):
    x = torch.full([3], 2.0)
    w = opyard.tensor([1.0], requires_grad=True)
    loss = aten.mean(aten.mul(w, borrow(x)))
    loss.backward(retain_graph=True)
    assert w.grad.tolist() == pytest.approx([2])
    move(x)
    with pytest.raises(BufferError, match="PyTorch has since moved"):
        loss.backward()


def test_the_memory_outlasts_its_tensors_change_of_storage(torch):
    x = torch.ones(1 << 20)
    view = aten.view(x, [-1])
    x.data = torch.zeros(1)
    assert view.sum().item() == 1 << 20


def test_memory_that_stays_is_shared_until_its_last_view_goes(torch):
    x = torch.ones(4).share_memory_()
    view = opyard.from_dlpack(x[1:])
    x.resize_(2).mul_(2)
    assert view.tolist() == [2, 1, 1]
    storage = weakref.ref(x.untyped_storage())
    del x, view
    assert storage() is None


@pytest.mark.parametrize("export", EXPORTS)
def test_an_exported_array_outlasts_a_move(torch, export):
    x = torch.ones(1 << 22)  # large enough for free() to unmap it
    first, second = (export(torch, opyard.from_dlpack(part)) for part in (x, x[1:]))
    x[1] = 2
    del first
    x.share_memory_()
    assert x.is_shared()
    later = export(torch, opyard.from_dlpack(x))
    assert second.sum() == 1 << 22
    del second
    assert later.sum() == x.sum() == (1 << 22) + 1


def test_an_array_that_a_kernel_keeps_outlasts_a_move(torch):
    kept = []
    with opyard.Library("loans") as library:
        library.define("keep(Tensor x) -> ()")
        library.impl("keep", lambda x: kept.append(x.numpy()), "CPU")
        x = torch.ones(1 << 22)
        opyard.ops.loans.keep(x)
    x.share_memory_()
    assert kept[0].sum() == 1 << 22


@pytest.mark.parametrize("export", EXPORTS)
def test_exported_memory_cannot_be_resized_and_goes_with_its_last_user(torch, export):
    source = np.ones(3, "f")
    alive = weakref.ref(source)
    for x in (torch.ones(3), torch.from_numpy(source)):
        array = export(torch, opyard.from_dlpack(x))
        array[0] = 5
        assert x.tolist() == [5, 1, 1]
        with pytest.raises(RuntimeError, match="not resizable"):
            x.untyped_storage().resize_(0)
    del source, x, array
    gc.collect()  # PyTorch lets go without the GIL, and the rest follows a moment later
    assert alive() is None


def test_reading_the_values_is_no_export(torch):
    x = torch.tensor([5.0, 1, 1])
    view = opyard.from_dlpack(x)
    assert (view.tolist(), "5." in repr(view)) == ([5, 1, 1], True)
    assert x.resize_(1000)[:3].tolist() == [5, 1, 1]


@pytest.mark.parametrize("export", EXPORTS)
def test_an_array_that_a_kernel_drops_leaves_the_tensor_resizable(torch, lib, export):
    op = lib.define("square(Tensor x) -> Tensor")
    lib.impl(op, lambda x: export(torch, x) ** 2, "CPU")
    x = torch.full([1], 3.0)
    assert op(x).tolist() == [9]
    assert x.resize_(1000)[0] == 3
