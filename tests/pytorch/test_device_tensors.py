"""Tensors on the eager device: memory, views, copies, storing and printing."""

import copy
import gc
import io
import pickle
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.reduction import ForkingPickler

import pytest
import torch
from torch.testing import assert_close

import opyard

DTYPES = [
    torch.bool,
    torch.uint8,
    torch.int64,
    torch.bfloat16,
    torch.float64,
    torch.complex64,
    torch.uint16,
    torch.float8_e4m3fn,
]


def test_a_tensor_is_plain_and_its_memory_is_the_plugins(device, runtime):
    before = runtime.memory_stats(device.type)["used_bytes"]
    x = torch.arange(1024.0).to(device.type)
    assert type(x) is torch.Tensor and x.device == device and getattr(x, f"is_{device.type}")
    assert runtime.memory_stats(device.type)["used_bytes"] == before + 4096
    view = x[1000:]
    del x
    assert view.sum().item() == sum(range(1000, 1024))
    del view
    assert runtime.memory_stats(device.type)["used_bytes"] == before


def test_views_and_in_place_writes_share_memory_as_on_the_cpu(device):
    def work(x):
        x.t()[1].mul_(2)
        x[:, ::2] += 100
        x.diagonal().zero_()
        x.view(-1).unfold(0, 2, 5)[1:].neg_()
        x[torch.tensor([0, 2]), 1] = -1.0
        x[x > 110] = 7
        x.view(torch.int32)[3, 0] = 0
        torch.add(x[0], x[1], out=x[2])
        return x

    assert_close(
        work(torch.arange(20.0).view(4, 5).to(device)).cpu(), work(torch.arange(20.0).view(4, 5))
    )


def test_a_result_never_shares_memory_with_an_argument(device):
    x = torch.ones(3, device=device)
    for result in (x.clone(), x + 0, x.sum(()), torch.cat([x]), x.repeat(1), x.flip(0), x**1):
        result.zero_()
    assert x.tolist() == [1, 1, 1]


def test_results_have_the_strides_that_the_cpu_gives(device):
    x = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    for work in (torch.clone, torch.relu, torch.erfinv, torch.empty_like, torch.Tensor.half):
        assert work(x.to(device)).stride() == work(x).stride()


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_is_stored_copied_and_cast(device, dtype):
    x = torch.arange(12.0).view(3, 4).to(dtype)
    there = x.t().to(device)
    assert there.dtype == dtype and there.stride() == (1, 4)
    assert_close(there[1:].contiguous().cpu(), x.t()[1:], rtol=0, atol=0)
    assert_close(there.to(torch.complex128).cpu(), x.t().to(torch.complex128))
    assert_close(torch.ones(4, device=device).to(dtype).cpu(), torch.ones(4).to(dtype))


def test_lazy_negation_and_conjugation_keep_their_signs(device):
    def work(z):
        negated = z.conj().imag
        into = torch.zeros_like(z)
        into.conj().copy_(z)
        negated[0] = 5.0
        return [each.cpu() for each in (z, into, negated.clone(), negated * 2, z.conj() @ z)]

    z = torch.tensor([1 + 2j, 3 - 4j])
    assert_close(work(z.to(device)), work(z.clone()))


def test_a_misaligned_tensor_moves_both_ways(device):
    odd = torch.frombuffer(bytearray(17), dtype=torch.float32, offset=1)
    odd.copy_(torch.arange(4.0, device=device))
    assert odd.to(device).tolist() == [0, 1, 2, 3]


def test_resizing_keeps_the_elements_and_the_views(device):
    x = torch.arange(4.0, device=device)
    view = x[2:]
    x.resize_(3, 1000)[0, 3] = 9
    assert x[0, :4].tolist() == [0, 1, 2, 9] and view.tolist() == [2, 9]
    x.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match="storage was freed"):
        view + 1
    assert x.set_().shape == (0,) and x.device == device


@pytest.mark.filterwarnings("ignore:An output with one or more elements")
@pytest.mark.parametrize("size", [0, 1, 6, 50])
@pytest.mark.parametrize("op", [torch.exp, torch.erfinv], ids=["opyard", "pytorch"])
def test_an_out_argument_is_resized(device, op, size):
    x, out = torch.rand(2, 3), torch.empty(size, device=device)
    assert op(x.to(device), out=out) is out
    assert_close(out.cpu(), op(x))


@pytest.mark.filterwarnings("ignore:An output with one or more elements")
def test_a_resized_out_argument_does_not_repeat_a_write(device):
    def mean_after(where):
        x, mean = torch.ones(4, 2, device=where), torch.zeros(2, device=where)
        outs = tuple(torch.empty(1, device=where) for _ in range(3))
        torch.native_batch_norm(x, None, None, mean, mean + 1, True, 0.5, 1e-5, out=outs)
        return mean.tolist()

    assert mean_after(device) == mean_after("cpu") == [0.5, 0.5]


def test_the_default_dtype_decides_what_integers_become(device):
    x = torch.arange(1, 4)
    torch.set_default_dtype(torch.float64)
    try:
        for work in (lambda t: t / 3, lambda t: t * 0.1, torch.sqrt, lambda t: t.new_ones(1) + t):
            assert_close(work(x.to(device)).cpu(), work(x), rtol=1e-15, atol=0)
        assert torch.ones(1, device=device).dtype == torch.float64
        assert torch.div(x.to(device), 3, out=torch.empty(3, device=device))[0].item() == 1 / 3
    finally:
        torch.set_default_dtype(torch.float32)


def test_it_can_be_the_default_device(device):
    with device:
        model = torch.nn.Linear(2, 2)
        x = torch.erfinv(torch.full((2,), 0.5)).to(torch.complex64).real
    assert model(x).device == device
    assert_close(x.cpu(), torch.erfinv(torch.full((2,), 0.5)))


def test_errors_are_of_pytorchs_classes(device):
    x = torch.ones(2, 3, device=device)
    with pytest.raises(RuntimeError, match="mm"):
        x @ x
    with pytest.raises(IndexError):
        x[torch.tensor([5])].cpu()
    with pytest.raises(RuntimeError, match="cpu"):
        x + torch.ones(2, 3)
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(2**50, device=device)
    with pytest.raises(NotImplementedError, match="only dense tensors"):
        x.to_sparse()


def test_a_second_device_is_an_error(device):
    x, second = torch.ones(2, device=device), f"{device.type}:1"
    module = torch.get_device_module(device)
    for attempt in (
        lambda: torch.ones(2).to(second),
        lambda: x.to(second),
        lambda: torch.zeros(2, device=second),
        lambda: torch.tril_indices(2, 2, device=second),
        lambda: torch.UntypedStorage(4, device=second),
        lambda: torch.Generator(second),
        lambda: module.set_device(1),
        lambda: module.synchronize(1),
        lambda: torch.accelerator.set_device_index(1),
    ):
        with pytest.raises(RuntimeError, match=f"there is no {second}"):
            attempt()


@pytest.mark.parametrize(
    "x", [torch.tensor([0.5, -2.0]), torch.arange(2000), torch.tensor(1j), torch.empty(0)], ids=str
)
def test_printing_needs_no_kernel(device, policy, x):
    policy("deny")
    printed = "".join(repr(x.to(device)).split())
    assert printed.replace(f",device='{device}'", "").startswith("".join(repr(x).split())[:-1])
    assert f"device='{device}'" in printed


def test_deepcopy_keeps_what_shares_memory(device):
    x = torch.arange(6.0, device=device)
    whole, tail = copy.deepcopy([x, x[4:]])
    tail.zero_()
    assert whole.device == device and whole.tolist() == [0, 1, 2, 3, 0, 0] and x[5] == 5
    model = torch.nn.BatchNorm1d(2).to(device)
    assert_close(copy.deepcopy(model).state_dict(), model.state_dict())


@pytest.mark.parametrize("as_zip", [True, False])
def test_saved_tensors_load_on_the_device_and_elsewhere(device, as_zip):
    x = torch.arange(6.0, device=device)
    file = io.BytesIO()
    torch.save({"x": x, "tail": x[4:]}, file, _use_new_zipfile_serialization=as_zip)
    for where in (None, "cpu"):
        loaded = torch.load(io.BytesIO(file.getvalue()), map_location=where)
        loaded["tail"].zero_()
        assert loaded["x"].device == torch.device(where or device)
        assert loaded["x"].tolist() == [0, 1, 2, 3, 0, 0]
    assert_close(pickle.loads(pickle.dumps(x)), x)


def test_a_file_from_the_cpu_loads_onto_the_device(device, tmp_path):
    torch.save(torch.ones(3), tmp_path / "x.pt")
    loaded = torch.load(tmp_path / "x.pt", map_location=device.type, mmap=True)
    assert loaded.device == device and loaded.tolist() == [1, 1, 1]


def test_storages_work_or_refuse(device):
    storage = torch.UntypedStorage([1, 2, 3], device=device)
    assert storage.device == device and storage.clone().tolist() == [1, 2, 3]
    assert storage.new().device == device and storage[1:].cpu().tolist() == [2, 3]
    storage.resize_(2).byteswap(torch.int16)
    assert storage.tolist() == [2, 1]
    x = torch.ones(2, device=device)
    with pytest.raises(RuntimeError, match="another process"):
        ForkingPickler.dumps(x)
    with pytest.raises(TypeError, match="cpu"):
        x.numpy()
    assert x.device == device and torch._lazy_clone(x).add_(1).tolist() == [2, 2]


@pytest.mark.filterwarnings("ignore")
def test_operators_that_read_addresses_get_copies_on_the_cpu(device):
    def work(where):
        x, sizes = torch.arange(6.0, device=where), torch.tensor([3, 2], device=where)
        weights = [torch.ones(1, 1, device=where)] * 2
        hidden = torch.zeros(1, 3, 1, device=where)
        return [
            torch._reshape_from_tensor(x, sizes),
            *torch.choose_qparams_optimized(x, 6, 4, 0.5, 4),
            *torch.rnn_tanh(x[:5, None], sizes, hidden, weights, False, 1, 0.0, False, False),
            *torch.mode(x.floor_divide(4), out=(x.new_empty(0), sizes.new_empty(0))),
        ]

    assert_close([each.cpu() for each in work(device)], work("cpu"))


def test_events_wait_and_time(device):
    module = torch.get_device_module(device)
    start, end = module.Event(enable_timing=True), module.Event(enable_timing=True)
    with pytest.raises(ValueError, match="recorded"):
        start.elapsed_time(end)
    with module.stream(module.current_stream()):
        start.record()
        end.record()
    end.synchronize()
    assert end.query() and start.elapsed_time(end) == -end.elapsed_time(start) >= 0


def test_a_data_loader_may_pin_and_copy_without_blocking(device):
    loader = torch.utils.data.DataLoader(torch.arange(4.0), batch_size=2, pin_memory=True)
    moved = [each.to(device, non_blocking=True).to("cpu", non_blocking=True) for each in loader]
    assert torch.cat(moved).tolist() == [0, 1, 2, 3]


def test_opyard_imports_a_tensor_without_a_copy(device, runtime):
    x = torch.zeros(4, device=device)
    shared = opyard.from_dlpack(x[2:], runtime=runtime)
    shared += 3
    assert str(shared.device) == str(device) and x.tolist() == [0, 0, 3, 3]


def test_threads_compute_and_free_at_once(device):
    def work(start):
        x = torch.full((8,), float(start), device=device)
        for _ in range(200):
            x = (x + 1)[:]
        return x.sum().item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [8 * (200 + start) for start in range(4)]


@pytest.mark.parametrize("through_accelerator", [False, True])
def test_memory_statistics_follow_the_tensors(device, through_accelerator):
    module = torch.accelerator if through_accelerator else torch.get_device_module(device)
    gc.collect()
    module.synchronize()
    module.empty_cache()
    module.reset_peak_memory_stats()
    used, held = module.memory_allocated(), module.memory_reserved()
    assert (module.max_memory_allocated(), module.max_memory_reserved()) == (used, held)
    x = torch.empty(2**24, dtype=torch.uint8, device=device)
    assert module.memory_allocated() == used + 2**24
    del x
    assert (module.memory_allocated(), module.max_memory_allocated()) == (used, used + 2**24)
    module.empty_cache()
    assert (module.memory_reserved(), module.max_memory_reserved()) == (held, held + 2**24)
