"""What operators need beside their results, and what they do when memory or threads run out."""

import numpy as np
import pytest

LIMITED = """
import opyard, os, resource, signal, traceback
aten = opyard.ops.aten
MIB = 2**20

def with_room(mebibytes, work):
    '''What `work` gives in a child that may map only that much more.'''
    child = os.fork()
    if child == 0:
        signal.alarm(120)
        with open("/proc/self/statm") as statm:
            used = int(statm.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + int(mebibytes * MIB), -1))
        try:
            os._exit(0 if work() else 11)
        except MemoryError:
            os._exit(10)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return {0: "right", 10: "out of memory", 11: "wrong"}.get(status, f"status {status}")
"""


def test_onednn_never_crashes_for_lack_of_memory(run_python):
    script = """
image = aten.clone(aten.ones([1, 16, 32, 32]), memory_format=opyard.channels_last)
weight, thin = aten.ones([16, 16, 3, 3]), aten.ones([2, 256])
square, short = aten.ones([256, 256]), aten.ones([128, 128], dtype=opyard.bfloat16)
for work in (
    lambda: aten.conv2d(image, weight).sum().item() == 16 * 900 * 144,
    lambda: aten.mm(thin, square).sum().item() == 2**17,
    lambda: aten.mm(short, short).sum().item() == 2**21,
):
    outcomes = [with_room(room, work) for room in (0, 0.5, 1, 2, 5, 9, 12, 20, 40, 200, 500)]
    assert set(outcomes) <= {"right", "out of memory"} and outcomes[-1] == "right", outcomes
"""
    run_python(LIMITED + script, OMP_NUM_THREADS=3, OMP_WAIT_POLICY="passive")


def test_scratch_that_a_teams_thread_cannot_get_is_an_error(run_python):
    script = """
x = aten.expand(aten.ones([1], dtype=opyard.uint8), [4, 2**21])
outcomes = [with_room(room, lambda: aten.topk(x, 2**16)[0].sum().item() == 2**18)
            for room in (4, 12, 36, 44, 52, 400)]
assert set(outcomes) == {"right", "out of memory"}, outcomes
"""
    run_python(LIMITED + script, OMP_NUM_THREADS=4, OMP_WAIT_POLICY="passive")


def test_work_goes_on_with_the_threads_that_can_start(run_python):
    script = """
x = aten.expand(aten.ones([1]), [2**20])
with open("/proc/self/statm") as statm:
    used = int(statm.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 300 * MIB, -1))
assert aten.sum(x).item() == 2**20
"""
    run_python(
        LIMITED + script,
        OMP_NUM_THREADS=16,
        OMP_STACKSIZE="64M",
        OMP_WAIT_POLICY="passive",
    )


def test_operators_need_no_index_or_wide_copy_for_each_element(run_python):
    script = """
n = 8 * MIB
x = aten.ones([n], dtype=opyard.uint8)
mask, few = aten.ne(x, 0), aten.zeros([1], dtype=opyard.int64)
rows = aten.zeros([2048, 1], dtype=opyard.int64)
columns = aten.zeros([4096], dtype=opyard.int64)
works = {
    "flip": lambda: aten.flip(x, [0]),
    "argmax": lambda: aten.argmax(x),
    "min.dim": lambda: aten.min(x.view([2048, 4096]), 0),
    "topk": lambda: aten.topk(x, 3),
    "median": lambda: aten.median(x),
    "cumsum": lambda: aten.cumsum(x, 0, dtype=opyard.uint8),
    "pad": lambda: aten.reflection_pad1d(x.view([1, n]), [2, 2]),
    "masked_select": lambda: aten.masked_select(x, mask),
    "index_put": lambda: aten.index_put(x, [mask], aten.zeros([], dtype=opyard.uint8)),
    "masked_scatter": lambda: aten.masked_scatter(x, mask, x),
    "index": lambda: aten.index(x.view([2048, 4096]), [rows, columns]),
    "index_add": lambda: aten.index_add(x, 0, few, aten.ones([1], dtype=opyard.uint8)),
    "max_pool2d": lambda: aten.max_pool2d(x.view([8, 4, 512, 512]), [2, 2]),
    "bincount": lambda: aten.bincount(x),
    "isin": lambda: aten.isin(x, 1),
    "linspace": lambda: aten.linspace(0, 9, n, dtype=opyard.uint8),
}
outcomes = {name: with_room(32, lambda: work() is not None) for name, work in works.items()}
assert set(outcomes.values()) == {"right"}, outcomes
"""
    run_python(LIMITED + script, OMP_NUM_THREADS=1)


@pytest.fixture
def numbers():
    return np.random.default_rng(1).integers(0, 200, (3, 300_001), dtype=np.uint8)


def test_long_walks_through_indices_give_the_right_elements(rt, numbers):
    aten, index = rt.ops.aten, numbers.astype(np.int64) * 1000
    assert np.array_equal(aten.gather(numbers, 1, index), np.take_along_axis(numbers, index, 1))
    rows, columns = np.arange(900).reshape(-1, 1) % 3, index[0, :700]
    assert np.array_equal(aten.index(numbers, [rows, columns]), numbers[rows, columns])

    sums = numbers.copy()
    np.add.at(sums, (np.arange(3).reshape(3, 1), index), numbers)
    assert np.array_equal(aten.scatter_add(numbers, 1, index, numbers), sums)

    index[-1, -1] = -1
    with pytest.raises(IndexError, match="index -1"):
        aten.scatter_(sums, 1, index, 0)
    assert sums[0, index[0]].any(), "nothing is written before every index is checked"


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 3, 1, 2)])
def test_a_large_batch_of_bytes_is_pooled_and_resized_in_parts(rt, order):
    shape = np.array([2, 3, 700, 900])[np.argsort(order)]
    images = np.random.default_rng(1).integers(0, 255, shape, dtype=np.uint8).transpose(order)
    maxima, places = rt.ops.aten.max_pool2d_with_indices(images, [1, 2])
    assert np.array_equal(maxima, np.maximum(images[..., ::2], images[..., 1::2]))
    lefts = np.arange(0, 700 * 900, 2).reshape(700, 450)
    assert np.array_equal(places, lefts + (images[..., ::2] < images[..., 1::2]))
    halved = rt.ops.aten.upsample_nearest2d(images, [350, 450])
    assert np.array_equal(halved, images[..., ::2, ::2])


def test_long_tensors_are_searched_and_counted_in_stretches(rt, numbers):
    aten, flat, marks = rt.ops.aten, numbers.ravel(), np.array([3, 50, 199], dtype=np.uint8)
    assert np.array_equal(aten.bucketize(numbers, marks), np.searchsorted(marks, numbers))
    assert np.array_equal(aten.isin(numbers, marks), np.isin(numbers, marks))
    assert np.array_equal(aten.bincount(flat), np.bincount(flat))
    assert np.array_equal(aten.histc(flat.astype(np.float32), 200, 0, 200), np.bincount(flat))

    mask, expected = numbers > 99, numbers.copy()
    expected[mask] = flat[: mask.sum()]
    assert np.array_equal(aten.masked_scatter(numbers, mask, flat), expected)
    assert np.array_equal(aten.masked_select(numbers, mask), numbers[mask])
    assert aten.median(numbers).item() == np.sort(flat)[(flat.size - 1) // 2]


def test_a_long_tensor_that_requires_grad_can_be_scattered_into(rt):
    aten = rt.ops.aten
    x, mask = aten.zeros([300_000]).requires_grad_(), np.arange(300_000) % 2 == 0
    assert aten.masked_scatter(x, mask, aten.ones([150_000])).sum().item() == 150_000
