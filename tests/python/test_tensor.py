"""opyard.Tensor's own methods and operators."""

import copy
import operator

import numpy as np
import pytest

import opyard

aten = opyard.ops.aten


@pytest.mark.parametrize(
    ("data", "dtype", "shape"),
    [
        (2.5, opyard.float32, ()),
        ([True, False], opyard.bool, (2,)),
        ([[1, 2**62], [3, True]], opyard.int64, (2, 2)),
        ([1, 2.5], opyard.float32, (2,)),
        ([[], []], opyard.float32, (2, 0)),
    ],
)
def test_tensor_from_lists(data, dtype, shape):
    made = opyard.tensor(data)
    assert (made.dtype, made.shape, made.tolist()) == (dtype, shape, data)
    assert not made.is_read_only


def test_tensor_keeps_the_digits_of_doubles():
    assert (
        opyard.tensor([0.1], opyard.float64).item() == opyard.tensor(np.float64(0.1)).item() == 0.1
    )


@pytest.mark.parametrize("data", [[[1], [2, 3]], [1, [2]]])
def test_ragged_lists(data):
    with pytest.raises(ValueError, match="ragged"):
        opyard.tensor(data)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "matmul"])
def test_arithmetic_agrees_with_numpy(name):
    op = getattr(operator, name)
    a, b = np.float32([[1, -2], [3, 4]]), np.float32([[5, 6], [-7, 8]])
    ta, tb = opyard.tensor(a), opyard.tensor(b)
    pairs = [(ta, tb, a, b), (ta, b, a, b), (a, tb, a, b)]
    if name != "matmul":
        pairs += [(ta, 3, a, 3), (2.5, tb, 2.5, b), (np.float32(2), tb, 2, b)]
    for left, right, *plain in pairs:
        result = op(left, right)
        assert isinstance(result, opyard.Tensor)
        np.testing.assert_allclose(result.numpy(), op(*plain), rtol=1e-6)
    with pytest.raises(TypeError):
        op(ta, None)
    assert (-ta).tolist() == (-a).tolist()


def test_powers():
    t = opyard.tensor([2, -3])
    assert [(t**n).tolist() for n in range(1, 9)] == [[2**n, (-3) ** n] for n in range(1, 9)]
    assert (t**0).tolist() == [1, 1]
    assert (opyard.tensor([4.0, 9.0]) ** 0.5).tolist() == [2, 3]
    assert (t ** opyard.tensor([3, 2])).tolist() == [8, 9]
    assert (2.0**t).tolist() == [4, 0.125]


def test_a_seed_repeats_the_random_numbers(rt):
    def drawn(seed):
        rt.seed(seed)
        return rt.ops.aten.rand([4]).tolist()

    assert drawn(7) == drawn(7) != drawn(8)
    with pytest.raises(ValueError, match="-1 does not"):
        rt.seed(-1)


def test_augmented_assignment_writes_in_place():
    array = np.float32([2, 4])
    t = same = opyard.from_dlpack(array)
    t += 2
    t *= t
    t /= np.float64([2, 4])
    t -= 1
    assert t is same and array.tolist() == [7, 8]
    with pytest.raises(ValueError, match=r"shape \[2, 2\]"):
        t += np.ones((2, 2))
    with pytest.raises(TypeError, match="in place with Polynomial"):
        t += np.polynomial.Polynomial([1])
    whole = opyard.tensor([1])
    with pytest.raises(TypeError, match="float32 result"):
        whole /= 2


@pytest.mark.parametrize(
    "index", [1, -1, (0, 2), (..., 1), (None, 1, ..., None), np.s_[:, 1:, ::2], np.s_[5:], (), ...]
)
def test_indexing_gives_numpys_views(index):
    array = np.arange(24.0).reshape(2, 3, 4)
    t, expected = opyard.tensor(array), array.copy()
    assert (t[index].shape, t[index].tolist()) == (array[index].shape, array[index].tolist())
    t[index] = expected[index] = -1
    assert t.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("index", "error"),
    [
        (2, IndexError),
        ((0, 0), IndexError),
        ([0], TypeError),
        (True, TypeError),
        (np.s_[::-1], ValueError),
    ],
)
def test_unsupported_indices(index, error):
    with pytest.raises(error):
        opyard.tensor([1, 2])[index]


def test_shape_and_conversions():
    t = aten.arange(6).view(2, 3).t()
    assert (t.shape, t.stride(), t.size(-1), t.numel(), len(t)) == ((3, 2), (1, 3), 2, 6, 3)
    assert not t.is_contiguous() and t.contiguous().is_contiguous()
    assert [row.tolist() for row in t] == [[0, 3], [1, 4], [2, 5]]
    assert (int(t.sum()), float(t[1, 1]), bool(t[0, 0])) == (15, 4.0, False)
    assert t.sum(0).tolist() == [3, 12] and f"{t.sum():.1f} {t.sum()}" == "15.0 tensor(15)"
    assert t.to("cpu") is t and t.to(opyard.bfloat16).tolist() == t.tolist()
    assert t.to("meta", opyard.int8).new_empty(5).dtype is opyard.int8
    assert t.to(opyard.device("meta")).device.type == "meta"
    assert t.copy_(t.clone()) is t


def test_comparing_is_an_error_but_hashing_works():
    t = opyard.tensor([0])
    for compare in (operator.eq, operator.ne, operator.lt):
        with pytest.raises(TypeError):
            compare(t, 0)
    assert {t: 1}[t] == 1 and t not in (None, "t")


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda: opyard.tensor(3), "tensor(3)"),
        (lambda: opyard.tensor([[1, -2.0], [3, 4]]), "tensor([[ 1., -2.],\n        [ 3.,  4.]])"),
        (lambda: opyard.tensor([0.5, float("nan")]), "tensor([0.5000,    nan])"),
        (lambda: opyard.tensor([1e-9], opyard.float64), "tensor([1.0000e-09], dtype=float64)"),
        (lambda: opyard.tensor([1.5], opyard.bfloat16), "tensor([1.5000], dtype=bfloat16)"),
        (lambda: opyard.tensor([[]]), "tensor([], shape=(1, 0), dtype=float32)"),
        (
            lambda: aten.arange(2000),
            "tensor([   0,    1,    2, ..., 1997, 1998, 1999], shape=(2000,))",
        ),
        (
            lambda: aten.ones([2], device="meta"),
            "tensor(..., shape=(2,), dtype=float32, device='meta')",
        ),
        (lambda: opyard.from_dlpack(np.ones(1, "c8")), "tensor(..., shape=(1,), dtype=complex64)"),
        (lambda: opyard.tensor(1.0, requires_grad=True), "tensor(1., requires_grad=True)"),
        (lambda: -opyard.tensor(1.0, requires_grad=True), "tensor(-1., made_by=aten::neg)"),
    ],
)
def test_repr(make, text):
    assert repr(make()) == text


def test_a_tensor_on_a_device_uses_its_own_runtime():
    try:
        runtime = opyard.Runtime(
            text="[plugins.aten]\n[plugins.cpu]\n[plugins.meta]\n[plugins.opencl]"
        )
        t = opyard.tensor([0, 1, 2], device="opencl", runtime=runtime)
    except (opyard.PluginError, opyard.NotFoundError) as error:
        pytest.skip(f"there is no OpenCL device: {error}")
    assert opyard.from_dlpack(np.ones(1), runtime=runtime).to("opencl").tolist() == [1]
    assert t.__dlpack_device__() == (4, 0)
    assert opyard.from_dlpack(t[1:].__dlpack__(), runtime=runtime).tolist() == [1, 2]
    del runtime
    assert repr(t) == "tensor([0, 1, 2], device='opencl:0')"
    assert t.cpu().to("opencl").cpu().numpy().tolist() == [0, 1, 2]
    with pytest.raises(BufferError, match=r"Call \.cpu\(\)"):
        t.numpy()


def test_lists_keep_their_values_in_the_dtype_that_is_asked_for():
    big = 2**53 + 1
    assert opyard.tensor([opyard.tensor(big), 1.0], opyard.int64).tolist() == [big, 1]
    assert opyard.tensor([2**63], "float64").tolist() == [2.0**63]
    assert opyard.tensor([np.True_, 2]).dtype == opyard.int64
    assert opyard.tensor([np.ones(2), np.zeros(2)]).tolist() == [[1, 1], [0, 0]]
    with pytest.raises(OverflowError, match="uint8"):
        opyard.tensor([300], opyard.uint8)


def test_numpy_on_the_left():
    x = opyard.tensor([1.0, 2.0], requires_grad=True)
    array = same = np.ones(2, np.float32)
    assert (array - x).requires_grad
    same += x.detach()
    assert same is array and array.tolist() == [2, 3]
    assert np.negative(x.detach()).tolist() == [-1, -2]
    np.negative(array, out=array, where=opyard.tensor([True, False]))
    assert array.tolist() == [-2, 3]


def test_a_matrix_is_not_multiplied_elementwise():
    t, matrix = opyard.tensor([[1, 2], [3, 4]]), np.arange(4).reshape(2, 2).view(np.matrix)
    for left, right in ((t, matrix), (matrix, t)):
        with pytest.raises(TypeError, match="matrix product"):
            left * right
    assert (matrix @ t).tolist() == [[3, 4], [11, 16]]


def test_copies_names_of_dtypes_and_comparisons_with_lists():
    x = opyard.tensor([1.0])
    twin = copy.deepcopy(x)
    twin += 1
    assert (x.item(), twin.item()) == (1, 2)
    assert x.to("float64").dtype == opyard.float64
    with pytest.raises(TypeError, match="cannot be compared"):
        assert x == [1.0]
