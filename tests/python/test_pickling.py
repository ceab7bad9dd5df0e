"""A tensor is pickled with its values, so that it can pass between processes."""

import pickle

import numpy as np
import pytest

import opyard

DTYPES = [each for each in vars(opyard).values() if isinstance(each, opyard.dtype)]


def round_trip(tensor):
    return pickle.loads(pickle.dumps(tensor))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_keeps_the_values_shape_and_dtype(dtype):
    whole = opyard.tensor([[0, 1, 2], [3, 4, 5]], dtype)
    for tensor in whole, whole.t(), whole[1], whole[1, 2], whole[:0], whole[:, ::2]:
        copy = round_trip(tensor)
        assert (copy.tolist(), copy.shape, copy.dtype) == (tensor.tolist(), tensor.shape, dtype)


@pytest.mark.parametrize("dtype", [np.complex64, np.uint32])
def test_keeps_a_dtype_that_only_arrays_have(dtype):
    array = round_trip(opyard.from_dlpack(np.arange(3).astype(dtype))).numpy()
    assert (array.tolist(), array.dtype) == ([0, 1, 2], dtype)


def test_needs_no_numpy_and_no_open_runtime(run_python):
    script = """
        import pickle, sys
        sys.modules["numpy"] = None
        import opyard
        with opyard.Runtime() as runtime:
            x = opyard.tensor([1.5], opyard.bfloat16, runtime=runtime)
        print((pickle.loads(pickle.dumps(x, 0)) * 2).tolist())
    """
    assert run_python(script) == "[3.0]\n"


def test_a_leaf_stays_one_and_a_history_is_not_cut_off():
    w = opyard.tensor([1.0, 2.0], requires_grad=True)
    copy = round_trip(w)
    (copy * copy).sum().backward()
    assert (copy.grad.tolist(), w.grad) == ([2, 4], None)
    with pytest.raises(RuntimeError, match="pickling would cut its gradient off"):
        pickle.dumps(w * 2)


def test_tensors_without_data():
    copy = round_trip(opyard.ops.aten.ones([2, 3], dtype=opyard.int8, device="meta"))
    assert (copy.shape, copy.dtype, str(copy.device)) == ((2, 3), opyard.int8, "meta")
    with opyard.FakeMode(), pytest.raises(TypeError, match="fake tensor cannot be pickled"):
        pickle.dumps(opyard.ops.aten.ones([2]))


def test_a_damaged_pickle_is_an_error():
    rebuild, (packed, *rest) = opyard.tensor([1.0, 2.0]).__reduce__()
    with pytest.raises(ValueError, match="damaged"):
        rebuild((packed[0][:-1], *packed[1:]), *rest)
