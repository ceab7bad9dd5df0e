"""Threads, the GIL and the interpreter's exit."""

import os
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opyard


def test_a_kernel_that_waits_lets_other_threads_run(native):
    flags = np.zeros(2, np.int32)

    def answer():
        while not flags[0]:
            time.sleep(0.001)
        with pytest.raises(RuntimeError, match="while a call"):
            native.close()
        flags[1] = 1

    threading.Thread(target=answer).start()
    assert native.ops.native.handshake(flags)


def test_aten_releases_the_gil_for_large_calls_only(run_python):
    # With this interval, the other thread runs only while a call has released the GIL.
    run_python("""
        import opyard, sys, threading, time
        aten = opyard.ops.aten
        small, large = aten.ones([4]), aten.ones([1000, 1000])
        small + small, large + large
        sys.setswitchinterval(1000)
        turns = 0
        def count():
            global turns
            while True:
                turns += 1
                time.sleep(0.0001)
        threading.Thread(target=count, daemon=True).start()
        before = turns
        for _ in range(100_000):
            small + small
        assert turns == before
        while turns == before:
            large + large
    """)


def test_a_plugins_thread_calls_a_python_kernel(native):
    lib = opyard.Library("demo", runtime=native)
    lib.impl(lib.define("callee(Tensor x) -> Tensor"), lambda x: x.numpy() + 1)
    assert native.ops.native.call_on_thread(np.ones(1)).tolist() == [2]


def test_a_plugins_thread_releases_an_array(native):
    array = np.ones(1)
    alive = weakref.ref(array)
    native.ops.native.keep(array)
    del array
    assert alive() is not None
    native.ops.native.keep(None)
    assert alive() is None


def test_pytorch_releases_an_array_without_the_gil(torch):
    array = np.ones(1)
    alive = weakref.ref(array)
    user = torch.from_dlpack(opyard.from_dlpack(array))
    del array, user
    time.sleep(0)  # lets the interpreter run its pending calls
    assert alive() is None


def test_threads_call_register_and_fail_at_once(rt):
    def work(number):
        for round_ in range(100):
            error = ValueError("the same words")

            def kernel(x, fails, error=error):
                if fails:
                    raise error
                return x + number

            with opyard.Library(f"ns{number}", runtime=rt) as lib:
                op = lib.define("f(Tensor x, bool fails) -> Tensor")
                lib.impl(op, kernel, "CPU")
                assert op(np.full(1000, round_), False)[0].item() == round_ + number
                with pytest.raises(ValueError) as caught:
                    op(np.ones(1), True)
                assert caught.value is error

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_a_runtime_closes_with_its_last_user(run_python, native_manifest):
    script = f"""
        import ctypes, opyard
        t = opyard.Runtime("{native_manifest}").ops.aten.ones([1])
        print("before", flush=True)
        del t
        ctypes.CDLL(None).fflush(None)
        print("after")
    """
    assert run_python(script, NATIVE_REPORTS_CLOSING=1) == "before\nclosed\nafter\n"


def test_its_own_kernels_do_not_keep_a_runtime_open(run_python, native_manifest):
    script = f"""
        import ctypes, gc, opyard
        def make():
            runtime = opyard.Runtime("{native_manifest}")
            library = opyard.Library("demo", runtime=runtime)
            library.define("twice(Tensor x) -> Tensor")
            library.impl("twice", lambda x: runtime.ops.aten.add(x, x))
            return runtime.ops.aten.ones([1]), runtime.ops.demo.twice
        x, twice = make()
        gc.collect()
        print(twice(x).tolist(), flush=True)
        del x, twice
        gc.collect()
        ctypes.CDLL(None).fflush(None)
        print("after")
    """
    assert run_python(script, NATIVE_REPORTS_CLOSING=1) == "[2.0]\nclosed\nafter\n"


def test_exiting_with_everything_alive(run_python, native_manifest):
    script = """
        import atexit
        atexit.register(lambda: print(twice(x).tolist()))
        import numpy as np, opyard

        @opyard.custom_op("demo::twice")
        def twice(x: opyard.Tensor) -> opyard.Tensor: ...
        twice.impl("cpu")(lambda x: x.numpy() * 2)
        twice.impl_save_for_backward()(lambda inputs, output: (output, np.ones(1)))
        twice.impl_backward()(lambda ctx, saved, grad: {"x": grad * 2})

        x = opyard.from_dlpack(np.ones(1)).requires_grad_()
        y, capsule, array = twice(x), x.detach().__dlpack__(), np.from_dlpack(x.detach())
        cycle = [y, opyard.Runtime(text="")]
        cycle.append(cycle)
        opyard.ops.native.keep(np.ones(1))
        opyard.no_grad().__enter__()
    """
    output = run_python(script, OPYARD_MANIFEST=native_manifest, NATIVE_REPORTS_CLOSING=1)
    assert output == "[2.0]\nclosed\n"


@pytest.mark.parametrize(
    "work",
    [
        "large @ large",
        "ops.native.say(0)",
        "ops.native.handshake(array.array('i', [0, 0]))",
        "ops.demo.callee(large)",
        "ops.demo.spin()",
        "ops.native.call_on_thread(large)",
        "(leaf * leaf).sum().backward()",
        "opyard.Runtime(text='[plugins.aten]')",
    ],
)
def test_exiting_while_daemon_threads_are_in_a_call(run_python, native_manifest, work):
    script = f"""
        import array, opyard, threading, time
        ops, lib = opyard.ops, opyard.Library("demo")
        lib.impl(lib.define("callee(Tensor x) -> Tensor"), lambda x: time.sleep(0.001) or x + 1)
        lib.impl(lib.define("spin() -> ()"), lambda: exec("while True: pass"))
        large = ops.aten.ones([300, 300])
        leaf = large.clone().requires_grad_()

        class Lingers:  # so that the threads ask for the GIL while the interpreter is torn down
            def __del__(self, sleep=time.sleep):
                sleep(0.05)
        time.lingers = Lingers()

        def loop():
            while True:
                {work}
        for _ in range(3):
            threading.Thread(target=loop, daemon=True).start()
        time.sleep(0.1)
    """
    run_python(script, OPYARD_MANIFEST=native_manifest)


@pytest.mark.parametrize(
    "work", ["large @ large", "ops.native.handshake(array.array('i', [0, 0]))"]
)
def test_static_objects_are_not_destroyed_under_a_running_kernel(native_manifest, work):
    script = f"""if True:
        import array, ctypes, opyard, sys, threading, time
        ops = opyard.ops
        large = ops.aten.ones([1500, 1500])
        large[:300] @ large
        def loop():
            while True:
                {work}
        threading.Thread(target=loop, daemon=True).start()
        time.sleep(0.05)
        ctypes.CDLL(None).puts(b"buffered")
        sys.exit(3)
    """
    variables = os.environ | {"OPYARD_MANIFEST": str(native_manifest), "PYTHONUNBUFFERED": ""}
    for _ in range(4):
        done = subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True)
        assert (done.returncode, done.stdout, done.stderr) == (3, b"buffered\n", b"")


def test_a_forked_child_computes_and_exits(run_python):
    run_python("""
        import opyard, os, sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        large = opyard.ops.aten.ones([1000, 1000])
        large + large
        if os.fork() == 0:
            sys.exit((large + large).sum().item() != 2e6)
        assert os.wait()[1] == 0
    """)


def test_calls_leak_nothing(run_python):
    run_python("""
        import array, gc, opyard, sys
        @opyard.custom_op("demo::f")
        def f(xs: list[opyard.Tensor], text: str, n: int) -> tuple[opyard.Tensor, int]: ...
        f.impl("cpu")(lambda xs, text, n: (xs[0] * (1 // n), len(text)))
        f.impl_save_for_backward()(lambda inputs, output: {"all": [inputs, output]})
        f.impl_backward()(lambda ctx, saved, grad, _: {"xs": [grad, None]})
        leaf, other = opyard.tensor(1.0, requires_grad=True), array.array("f", [1])

        def work():
            for n in (1, 0, None) * 300:
                try:
                    result, _ = f([leaf, other], "words", n=n)
                    plain = result.detach()
                    memoryview(plain), plain.__dlpack__(), result.shape, result.dtype
                    result.backward()
                except (ZeroDivisionError, TypeError):
                    pass
            gc.collect()
            return sys.getallocatedblocks(), sys.getrefcount(other), sys.getrefcount(None)

        work()
        before, after = work(), work()
        assert all(abs(a - b) < 50 for a, b in zip(before, after)), (before, after)
    """)


def test_a_kernel_does_not_keep_its_modules_files_open_at_exit(run_python, tmp_path):
    run_python("""
        import opyard, warnings
        warnings.simplefilter("ignore")
        log = open("log.txt", "w")
        log.write("results")
        library = opyard.Library("demo")
        library.impl(library.define("f(Tensor x) -> Tensor"), lambda x: x, "CPU")
    """)
    assert (tmp_path / "log.txt").read_text() == "results"


def test_a_long_chain_of_imports_and_exports_is_freed(run_python):
    script = """
        import numpy, opyard
        array = numpy.ones(1)
        for _ in range(100_000):
            array = opyard.from_dlpack(array).numpy()
        print(array[0])
        del array
    """
    assert run_python(script) == "1.0\n"


def test_a_kernel_that_calls_itself_is_stopped(lib):
    f = lib.define("f(Tensor x) -> Tensor")
    lib.impl(f, f, "CPU")
    with pytest.raises(RecursionError, match="its own operator"):
        f(np.ones(1))
