"""Sharing memory with other libraries."""

import array
import ctypes
import gc
import io
import operator
import weakref
import zlib

import numpy as np
import pytest

import opyard

aten = opyard.ops.aten
DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]


class Versioned:
    """Offers DLPack alone."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Legacy(Versioned):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


PROTOCOLS = [lambda array: array, Versioned, Legacy, lambda array: array.__dlpack__()]
EXPORTS = [np.from_dlpack, np.asarray, opyard.Tensor.numpy]
LAYOUTS = [
    lambda a: a,
    lambda a: a.T,
    lambda a: a[1:, ::2],
    lambda a: a[1, 2, ...],
    lambda a: a[:0],
    lambda a: a[::-1][:1],
]


@pytest.mark.parametrize("offer", PROTOCOLS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_arrays_go_in_and_out_without_a_copy(offer, layout):
    for dtype in [*DTYPES, "uint32", "complex64"]:
        original = layout(np.arange(12).reshape(3, 4).astype(dtype))
        t = opyard.from_dlpack(offer(original))
        assert (t.dtype.name, t.shape) == (dtype, original.shape)
        for export in EXPORTS:
            back = export(t)
            np.testing.assert_array_equal(back, original, strict=True)
            assert back.flags.writeable
            assert original.size == 0 or back.ctypes.data == original.ctypes.data


@pytest.mark.parametrize("dtype", [*DTYPES, "bfloat16"])
def test_pytorch_tensors_go_in_and_out_without_a_copy(torch, dtype):
    original = torch.arange(12).reshape(3, 4).to(getattr(torch, dtype))[1:].T
    t = opyard.from_dlpack(original)
    assert (t.dtype.name, t.tolist()) == (dtype, original.tolist())
    back = torch.from_dlpack(t)
    assert (back.data_ptr(), back.stride()) == (original.data_ptr(), original.stride())
    aten.zero_(original)
    assert not original.any()


def test_pytorch_tensors_that_would_lose_something(torch):
    with pytest.raises(BufferError, match=r'(?s)detach.*argument "self" of aten::relu'):
        aten.relu(torch.ones(1, requires_grad=True))
    with pytest.raises(BufferError, match="resolve_neg"):
        aten.relu(torch.tensor([1j]).conj().imag)
    with pytest.raises(BufferError, match="meta"):
        aten.relu(torch.ones(1, device="meta"))
    for hollow in (torch._efficientzerotensor(3)[1:], torch.eye(2).to_sparse()):
        with pytest.raises(BufferError, match=r"no data|layout"):
            aten.relu(hollow)


def test_other_buffers():
    assert aten.add(array.array("h", [1, 2]), b"\x01\x02").tolist() == [2, 4]
    grid = ((ctypes.c_double * 2) * 2)((1, 2), (3, 4))
    assert aten.t(grid).tolist() == [[1, 3], [2, 4]]


def misaligned():
    values = np.frombuffer(bytearray(13), "f4", offset=1)
    values[:] = [1, 2, 3]
    return values


@pytest.mark.parametrize(
    ("odd", "reason"),
    [
        (np.arange(6.0).reshape(2, 3)[::-1, ::-2], "negative stride"),
        (misaligned(), "misaligned"),
        (np.array([1.5, -2], np.dtype("f4").newbyteorder()), "machine's order"),
        (np.array([(1, 0), (2, 0)], "f4,u1")["f0"], "whole number of elements"),
    ],
)
def test_memory_that_cannot_be_shared_is_copied_only_to_be_read(odd, reason):
    assert aten.mul(odd, 2).tolist() == (odd * 2).tolist()
    assert opyard.tensor(odd).tolist() == odd.tolist()
    for needs_sharing in (opyard.from_dlpack, aten.zero_, aten.alias):
        with pytest.raises(BufferError, match=reason):
            needs_sharing(odd)


@pytest.mark.parametrize("dtype", ["O", "U2", "f4,f4", "M8[s]", "longdouble"])
def test_elements_that_no_tensor_holds(dtype):
    with pytest.raises((TypeError, BufferError)):
        aten.clone(np.zeros(2, dtype))


class Measured(np.ma.MaskedArray):
    pass


MASKED = np.ma.array([1.0, 2.0], mask=[0, 1])


@pytest.mark.parametrize(
    "given", [np.datetime64("2020"), MASKED, np.ma.masked, MASKED.view(Measured)]
)
def test_buffers_that_would_mislead(given):
    for take in (aten.clone, opyard.tensor, lambda item: opyard.tensor([item])):
        with pytest.raises(TypeError, match=type(given).__name__):
            take(given)


def test_a_mask_is_never_dropped(lib):
    t = opyard.tensor([1.0, 1.0])
    op = lib.define("f(Tensor x) -> Tensor")
    lib.impl(op, lambda x: MASKED, "CPU")
    for step in (lambda: op(t), lambda: t + MASKED, lambda: t.__iadd__(MASKED)):
        with pytest.raises(TypeError, match=r"no mask.*filled"):
            step()
    assert (MASKED + t).tolist() == operator.iadd(MASKED.copy(), t).tolist() == [2, None]


def test_bare_bytes_can_be_read_but_are_written_only_through_a_memoryview():
    t, file = opyard.tensor([1, 2], opyard.int16), io.BytesIO()
    file.write(t)
    file.write(opyard.tensor([1.0], opyard.bfloat16))
    assert file.getvalue() == b"\1\0\2\0\x80\x3f"
    assert zlib.crc32(t) == zlib.crc32(b"\1\0\2\0")
    with pytest.raises(TypeError, match="read-write"):
        io.BytesIO(b"\7\0").readinto(t)
    io.BytesIO(b"\7\0").readinto(memoryview(t))
    assert t.tolist() == [7, 2]


def test_pytorch_makes_the_right_tensor_or_none(torch):
    t = opyard.tensor([[1, 2], [3, 4]])
    for make in (torch.as_tensor, torch.tensor):
        torch.testing.assert_close(make(t), torch.tensor([[1, 2], [3, 4]]))
    for each in (t, opyard.tensor([1.0]), opyard.from_dlpack(bytes(4))):
        advice = pytest.warns(opyard.OpyardWarning, match=r"Use torch\.as_tensor")
        with advice, pytest.raises(RuntimeError, match="buffer"):
            torch.asarray(each)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "pow"])
def test_pytorch_on_the_left(torch, name):
    left, right = torch.tensor([7.0, 9.0]), torch.tensor([2.0, 4.0])
    expected = getattr(operator, name)(left, right).tolist()
    result = getattr(operator, name)(left, opyard.tensor(right))
    assert isinstance(result, opyard.Tensor) and result.tolist() == expected
    assert getattr(operator, "i" + name)(left, opyard.tensor(right)) is left
    assert left.tolist() == expected


def test_pytorch_cannot_write_to_read_only_memory(torch):
    frozen = bytes([1, 2])
    t = opyard.from_dlpack(frozen)
    for share in (torch.from_dlpack, torch.as_tensor):
        assert share(t).add_(1).tolist() == [2, 3]
    assert list(frozen) == [1, 2]
    with pytest.raises(BufferError, match="read-only"):
        torch.from_dlpack(t, copy=False)


@pytest.mark.parametrize("offer", PROTOCOLS[:2])
def test_a_read_only_array_is_never_written(offer):
    frozen = np.ones(2)
    frozen.flags.writeable = False
    t = opyard.from_dlpack(offer(frozen))
    assert t.is_read_only and (t + t).tolist() == [2, 2]
    for target in (offer(frozen), t, t[:1]):
        with pytest.raises(ValueError, match="read-only"):
            aten.zero_(target)
    assert not any(export(t).flags.writeable for export in EXPORTS)
    with pytest.raises(TypeError, match="read-write"):
        io.BytesIO(bytes(16)).readinto(memoryview(t))
    with pytest.raises(BufferError, match="read-only"):
        t.__dlpack__()
    np.from_dlpack(t, copy=True)[:] = 0
    assert frozen.tolist() == [1, 1]


def test_exports_that_cannot_work():
    for export in EXPORTS:
        with pytest.raises(BufferError, match="no data"):
            export(aten.ones([1], device="meta"))
    for export in EXPORTS[1:]:
        with pytest.raises(BufferError, match="bfloat16"):
            export(aten.ones([1], dtype=opyard.bfloat16))
    with pytest.raises(BufferError, match="not contiguous"):
        io.BytesIO().write(aten.ones([2, 2]).t())
    with pytest.raises(BufferError, match="only to its own device, or to the CPU"):
        aten.ones([1]).__dlpack__(dl_device=(2, 0))


def test_a_capsule_is_used_once():
    capsule = aten.ones([1]).__dlpack__(max_version=(1, 0))
    assert opyard.from_dlpack(capsule).tolist() == [1]
    with pytest.raises(BufferError, match="used already"):
        opyard.from_dlpack(capsule)
    with pytest.raises(TypeError, match="got a list"):
        opyard.from_dlpack([1])


@pytest.mark.parametrize("offer", PROTOCOLS)
@pytest.mark.parametrize("export", [*EXPORTS, opyard.Tensor.__dlpack__, lambda t: t[1:]])
def test_memory_lives_exactly_as_long_as_its_last_user(offer, export):
    original = np.ones(3)
    alive = weakref.ref(original)
    user = export(opyard.from_dlpack(offer(original)))
    del original
    gc.collect()
    assert alive() is not None
    del user
    assert alive() is None


def test_a_refused_call_lets_go_of_its_arrays():
    original = np.ones(3)
    alive = weakref.ref(original)
    with pytest.raises(TypeError):
        aten.cat([original, Versioned(original), None])
    del original
    assert alive() is None
