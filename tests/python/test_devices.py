"""Waiting for a device, its memory, and DLPack for its tensors. queued.c is the device."""

import ctypes
import subprocess
import types
from pathlib import Path

import numpy as np
import pytest
from conftest import BUNDLED

import opyard

CUDA, OPENCL, ROCM, EXTENSION, MANAGED = 2, 4, 10, 12, 13


class View(ctypes.Structure):
    """A DLTensor, with which a capsule without a version begins."""

    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_uint32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


def view_in(capsule):
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer_of = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
    return View.from_address(pointer_of(capsule, b"dltensor"))


class Producer:
    """Another library's array. It notes the stream that it is given."""

    def __init__(self, tensor):
        self.tensor, self.streams = tensor, []

    def __dlpack__(self, **options):
        self.streams.append(options.get("stream"))
        return self.tensor.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()


class LegacyProducer(Producer):
    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream=stream)


def build(name, folder):
    file = folder / f"lib{name}.so"
    options = ["-shared", "-fPIC", f'-DNAME="{name}"', "-I", opyard.get_include()]
    subprocess.run(["cc", *options, Path(__file__).with_name("queued.c"), "-o", file], check=True)
    return file


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return build("chip", tmp_path_factory.mktemp("queued"))


@pytest.fixture
def load(rt, plugin):
    def with_device(dlpack_type=0, *, opaque=False, streams=True):
        options = {"dlpack_type": dlpack_type, "opaque": int(opaque), "streams": int(streams)}
        rt.load_plugin("chip", plugin, options=options)
        return rt

    return with_device


def still_in_the_queue(runtime):
    """[1, 2, 3, 4], in memory that holds zeros until the device's stream has run."""
    tensor = opyard.tensor([1.0, 2, 3, 4], device="chip", runtime=runtime).clone()
    assert runtime.ops.chip.pending() == 1
    return tensor


def first_element(runtime, capsule, stream):
    view = view_in(capsule)
    return runtime.ops.chip.read(stream, view.data, view.byte_offset)


def test_synchronize_waits_for_the_device(load):
    runtime = load()
    for wait in (runtime.synchronize, lambda: opyard.synchronize("chip:0", runtime=runtime)):
        still_in_the_queue(runtime)
        runtime.synchronize("cpu")
        assert runtime.ops.chip.pending() == 1
        wait()
        assert runtime.ops.chip.pending() == 0


def test_memory_stats_follow_tensors_and_the_cache(load):
    runtime = load()
    kept = runtime.ops.aten.empty([1024], device="chip")
    runtime.ops.aten.empty([2048], device="chip")
    assert opyard.memory_stats(kept.device, runtime=runtime) == {
        "used_bytes": 4096,
        "cached_bytes": 8192,
        "peak_used_bytes": 12288,
        "peak_held_bytes": 12288,
        "allocations": 2,
        "driver_allocations": 2,
        "retries": 0,
    }
    opyard.empty_cache(runtime=runtime)
    assert runtime.memory_stats()["cached_bytes"] == 0
    assert runtime.memory_stats()["used_bytes"] == 4096
    assert set(opyard.memory_stats("cpu").values()) == {0}


def test_a_wrong_device_is_refused(rt):
    with pytest.raises(opyard.NotFoundError, match="absent"):
        rt.synchronize("absent")
    with pytest.raises(TypeError, match="expected a device"):
        rt.empty_cache(1.5)
    rt.close()
    with pytest.raises(RuntimeError, match="closed"):
        rt.memory_stats("cpu")


@pytest.mark.parametrize("opaque", [False, True])
def test_the_consumers_stream_waits_and_the_host_does_not(load, opaque):
    runtime = load(opaque=opaque)
    tensor = still_in_the_queue(runtime)[2:]
    theirs = runtime.ops.chip.new_stream()
    assert tensor.__dlpack_device__() == (EXTENSION, 0)
    assert first_element(runtime, tensor.__dlpack__(stream=-1), theirs) == 0
    capsule = tensor.__dlpack__(stream=theirs)
    assert runtime.ops.chip.pending() == 2
    assert view_in(capsule).byte_offset == (8 if opaque else 0)
    assert first_element(runtime, capsule, theirs) == 3


@pytest.mark.parametrize(
    ("dlpack_type", "given", "meant"),
    [(CUDA, None, 1), (CUDA, 1, 1), (CUDA, 2, 2), (ROCM, None, 0), (ROCM, 0, 0)],
)
def test_default_streams_have_the_array_apis_numbers(load, dlpack_type, given, meant):
    runtime = load(dlpack_type)
    capsule = still_in_the_queue(runtime).__dlpack__(stream=given)
    assert tuple(view_in(capsule).device) == (dlpack_type, 0)
    assert first_element(runtime, capsule, (meant + 1) % 3) == 0
    assert first_element(runtime, capsule, meant) == 1


@pytest.mark.parametrize(
    ("dlpack_type", "streams", "given"),
    [(0, True, None), (0, True, 1), (OPENCL, True, 4096), (CUDA, False, 4096)],
)
def test_the_host_waits_where_it_cannot_name_the_stream(load, dlpack_type, streams, given):
    runtime = load(dlpack_type, streams=streams)
    still_in_the_queue(runtime).__dlpack__(stream=given)
    assert runtime.ops.chip.pending() == 0


@pytest.mark.parametrize(
    ("dlpack_type", "given", "error"),
    [
        (CUDA, 0, ValueError),
        (ROCM, 1, ValueError),
        (0, -2, ValueError),
        (0, 2**64, ValueError),
        (0, "1", TypeError),
    ],
)
def test_what_is_no_stream_is_refused(load, dlpack_type, given, error):
    with pytest.raises(error, match="stream"):
        still_in_the_queue(load(dlpack_type)).__dlpack__(stream=given)


def test_a_consumer_may_ask_for_a_copy_or_for_the_cpu(load):
    runtime = load()
    tensor = still_in_the_queue(runtime)
    assert np.from_dlpack(tensor, device="cpu").tolist() == [1, 2, 3, 4]
    on_cpu = tensor.__dlpack__(dl_device=(1, 0), stream=runtime.ops.chip.new_stream())
    assert opyard.from_dlpack(on_cpu).tolist() == [1, 2, 3, 4]
    with pytest.raises(BufferError, match="Allow a copy"):
        tensor.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(BufferError, match="own device"):
        tensor.__dlpack__(dl_device=(CUDA, 0))
    copy = opyard.from_dlpack(tensor.__dlpack__(copy=True), device="chip", runtime=runtime)
    copy.copy_(0)
    assert (copy.device, tensor.tolist()) == (tensor.device, [1, 2, 3, 4])


def test_pytorch_passes_its_stream_and_hands_the_memory_back(torch, load, monkeypatch):
    runtime = load(ROCM)  # the one type whose tensors PyTorch can hold without the hardware
    theirs = types.SimpleNamespace(cuda_stream=runtime.ops.chip.new_stream())
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: theirs)
    shared = torch.from_dlpack(still_in_the_queue(runtime)[1::2])
    assert runtime.ops.chip.read(theirs.cuda_stream, shared.data_ptr(), 0) == 2
    assert opyard.from_dlpack(shared, runtime=runtime).tolist() == [2, 4]


def test_numpy_reads_managed_memory_only_after_the_work_on_it(load):
    assert np.from_dlpack(still_in_the_queue(load(MANAGED))).tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(("dlpack_type", "opaque"), [(OPENCL, True), (OPENCL, False), (0, True)])
def test_pytorch_gets_no_handles(torch, load, dlpack_type, opaque):
    tensor = still_in_the_queue(load(dlpack_type, opaque=opaque))
    for consume in (torch.from_dlpack, torch.as_tensor):
        with pytest.raises(BufferError, match=r"PyTorch cannot share.*\.cpu\(\)"):
            consume(tensor)


@pytest.mark.parametrize("kind", [Producer, LegacyProducer])
@pytest.mark.parametrize("opaque", [False, True])
def test_an_import_shares_memory_and_passes_its_stream(load, opaque, kind):
    runtime = load(CUDA, opaque=opaque)
    original = still_in_the_queue(runtime)
    producer = kind(original[1::2])
    imported = opyard.from_dlpack(producer, runtime=runtime)
    assert runtime.ops.chip.pending() == 1
    (ours,) = producer.streams
    assert first_element(runtime, original.__dlpack__(stream=-1), ours) == 1
    assert (imported.device, imported.tolist()) == (original.device, [2, 4])
    imported.copy_(9)
    assert original.tolist() == [1, 9, 3, 9]
    assert opyard.tensor(producer, device="cpu", runtime=runtime).tolist() == [9, 9]

    del original, producer
    assert runtime.memory_stats()["used_bytes"] == 512
    del imported
    assert runtime.memory_stats()["used_bytes"] == 0


def test_an_import_needs_one_device_of_that_type(load, tmp_path):
    runtime = load()
    producer = Producer(still_in_the_queue(runtime))
    with pytest.raises(BufferError, match=r"opyard\.from_dlpack"):
        runtime.ops.aten.clone(producer)
    with opyard.Runtime(text=BUNDLED) as other, pytest.raises(BufferError, match="no plugin"):
        opyard.from_dlpack(producer, runtime=other)

    with pytest.raises(BufferError, match=r"may be chip\. .*device="):
        opyard.from_dlpack(producer, runtime=runtime)  # any vendor's device may have that type
    assert opyard.from_dlpack(producer.tensor, runtime=runtime).tolist() == [1, 2, 3, 4]

    options = {"dlpack_type": 0, "opaque": 0, "streams": 1}
    runtime.load_plugin("twin", build("twin", tmp_path), options=options)
    with pytest.raises(BufferError, match=r"chip or twin.*device="):
        opyard.from_dlpack(producer, runtime=runtime)
    with pytest.raises(BufferError, match="not cpu"):
        opyard.from_dlpack(producer, device="cpu", runtime=runtime)
    assert opyard.from_dlpack(producer, device="chip", runtime=runtime).tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("answer", [(), (1,), (2**70, 0)])
def test_an_array_that_cannot_say_where_it_is_is_judged_by_its_capsule(answer):
    producer = Producer(opyard.tensor([1.0, 2]))
    producer.__dlpack_device__ = lambda: answer
    assert opyard.from_dlpack(producer, device="auto").tolist() == [1, 2]
