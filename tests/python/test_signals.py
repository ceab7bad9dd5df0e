"""Signal handlers run between a program's nodes."""

import _thread
import os
import signal
import threading

import numpy as np
import pytest
from program_files import edited

import opyard


class StopError(Exception):
    pass


@pytest.fixture
def slow(tmp_path):
    """Draws a hundred times `count` random numbers, and only then writes to its input."""
    with edited("arguments", tmp_path / "slow.pt2") as model:
        size = {"name": "size", "arg": {"as_sym_ints": [{"as_name": "count"}]}}
        draw = {"target": "torch.ops.aten.rand.default", "inputs": [size], "outputs": []}
        x = {"name": "self", "arg": {"as_tensor": {"name": "x"}}}
        write = {"target": "torch.ops.aten.zero_.default", "inputs": [x], "outputs": []}
        model["graph_module"]["graph"]["nodes"] += [draw] * 100 + [write]
    return opyard.load(tmp_path / "slow.pt2", optimize=False)


@pytest.fixture
def alarm():
    def start(handler):
        signal.signal(signal.SIGALRM, lambda *_: handler())
        signal.setitimer(signal.ITIMER_REAL, 0.01)

    before = signal.getsignal(signal.SIGALRM)
    yield start
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before)


def stop():
    raise StopError


@pytest.mark.parametrize("brief_runs", [0, 20])
def test_a_handler_that_raises_stops_the_run(slow, alarm, brief_runs):
    for _ in range(brief_runs):
        slow(np.ones(3, np.float32), 0)
    x = np.ones(3, np.float32)
    with pytest.raises(StopError):
        alarm(stop), slow(x, 1 << 21)
    assert x.tolist() == [1, 1, 1]
    assert (slow(x, 1).tolist(), x.tolist()) == ([2.5] * 3, [0] * 3)


def test_ctrl_c_from_another_thread_stops_the_run(slow):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    x = np.ones(3, np.float32)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.01, _thread.interrupt_main).start(), slow(x, 1 << 21)
    signal.signal(signal.SIGINT, before)
    assert x.tolist() == [1, 1, 1]


def test_a_handler_has_the_callers_grad_mode(slow, alarm):
    x, seen = np.ones(3, np.float32), []
    alarm(lambda: seen.append((x.tolist(), opyard.is_grad_enabled())))
    slow(x, 1 << 18)
    assert seen == [([1, 1, 1], True)]


def test_a_wakeup_descriptor_that_a_handler_kept_may_be_set_again(slow, alarm):
    kept = []
    alarm(lambda: kept.append(signal.set_wakeup_fd(-1)))
    slow(np.ones(3, np.float32), 1 << 18)
    before = signal.set_wakeup_fd(*kept)
    with pytest.raises(StopError):
        alarm(stop), slow(np.ones(3, np.float32), 1 << 21)
    signal.set_wakeup_fd(before)


def test_another_handler_lets_it_go_on_and_an_event_loop_hears_of_the_signal(slow, alarm):
    reading, writing = os.pipe2(os.O_NONBLOCK)
    before = signal.set_wakeup_fd(writing)
    x, seen = np.ones(3, np.float32), []
    alarm(lambda: seen.append(x.tolist()))
    slow(x, 1 << 18)
    assert signal.set_wakeup_fd(before) == writing
    assert (seen, x.tolist()) == ([[1, 1, 1]], [0, 0, 0])
    assert list(os.read(reading, 9)) == [signal.SIGALRM]
    os.close(reading)
    os.close(writing)
