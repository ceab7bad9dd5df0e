"""A forked child works, whatever the parent and its other threads have done or are doing."""

import subprocess
import textwrap
from pathlib import Path

import pytest
from conftest import BUNDLED, ROOT, SITE

import opyard

PRELUDE = f"""
import ctypes, os, signal, threading, traceback, warnings
warnings.simplefilter("ignore")
BUNDLED = {BUNDLED!r}
FILES = {str(ROOT / "tests/programs/files")!r}

def in_child(work):
    child = os.fork()
    if child == 0:
        signal.alarm(60)
        try:
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0

def compute(runtime=None):
    import opyard
    aten = (runtime or opyard.default_runtime()).ops.aten
    assert aten.ones([512, 512]).sum().item() == 2**18
    image = aten.clone(aten.ones([1, 16, 32, 32]), memory_format=opyard.channels_last)
    assert aten.conv2d(image, aten.ones([16, 16, 3, 3])).sum().item() == 16 * 900 * 144

def fork_during(work, times=15):
    '''Children do `work` too, while a thread of the parent does it over and over.'''
    stop = threading.Event()
    def repeat():
        while not stop.is_set():
            work()
    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    for _ in range(times):
        in_child(work)
    stop.set()
    thread.join()
"""


@pytest.fixture
def run(run_python):
    return lambda script, **variables: run_python(
        PRELUDE + textwrap.dedent(script), OMP_NUM_THREADS=3, OMP_WAIT_POLICY="passive", **variables
    )


@pytest.fixture(scope="module")
def slow_plugin(tmp_path_factory):
    file = tmp_path_factory.mktemp("slow") / "libslow.so"
    options = ["-shared", "-fPIC", "-pthread", "-I", opyard.get_include()]
    subprocess.run(
        ["cc", *options, Path(__file__).with_name("slow_open.c"), "-o", file], check=True
    )
    return file


@pytest.mark.parametrize("before", ["pass", "import opyard; opyard.default_runtime()", "compute()"])
def test_children_have_threads_after_the_program_has_used_openmp(run, before):
    run(f"""
        ctypes.CDLL("libgomp.so.1").GOMP_parallel(ctypes.CDLL(None).getpid, None, 3, 0)
        {before}
        def compute_on_threads():
            compute()
            assert len(os.listdir("/proc/self/task")) >= 3
        def child():
            compute_on_threads()
            in_child(compute_on_threads)
        in_child(child)
    """)


def test_an_error_on_a_childs_threads_reaches_the_caller(run):
    run("""
        import opyard
        def child():
            index = opyard.ops.aten.arange(200_000)
            try:
                opyard.ops.aten.gather(opyard.ops.aten.ones([199_999]), 0, index)
            except IndexError as error:
                assert "index 199999" in str(error)
                return compute()
            raise AssertionError("no error")
        in_child(child)
    """)


@pytest.mark.parametrize(
    "load",
    [
        "opyard.default_runtime()",
        "opyard.Runtime(os.environ['OPYARD_MANIFEST'])",
        "runtime.load_plugin('slow', os.environ['PLUGIN']) or runtime",
    ],
)
def test_a_fork_while_another_thread_opens_a_plugin(run, slow_plugin, tmp_path, load):
    manifest = tmp_path / "slow.toml"
    manifest.write_text(f"{BUNDLED}[plugins.slow]\npath = '{slow_plugin}'\n")
    script = f"""
        import opyard
        runtime = opyard.Runtime(text=BUNDLED)
        has_begun, opening = os.pipe()
        os.environ["OPENING"] = str(opening)
        def load():
            return {load}
        def child():
            loaded = load()
            assert hasattr(loaded.ops.slow, "f")
            compute(loaded)
            runtime.close()
        thread = threading.Thread(target=load)
        thread.start()
        os.read(has_begun, 1)
        in_child(child)
        thread.join()
    """
    run(script, OPYARD_MANIFEST=manifest, PLUGIN=slow_plugin)


def test_a_fork_inside_a_plugins_open(run, slow_plugin):
    script = """
        import opyard
        parent = os.getpid()
        runtime = opyard.Runtime(text=BUNDLED)
        runtime.load_plugin("slow", os.environ["PLUGIN"])
        runtime.unload_plugin("slow")
        compute(runtime)
        assert os.getpid() != parent or os.wait()[1] == 0
    """
    run(script, FORK_IN_OPEN=1, PLUGIN=slow_plugin)


def test_a_fork_while_another_thread_imports(run, tmp_path):
    (tmp_path / "slow_module.py").write_text("import __main__\n__main__.pause()\nvalue = 7\n")
    run("""
        import opyard
        parent, has_begun, may_end = os.getpid(), threading.Event(), threading.Event()
        def pause():
            has_begun.set()
            assert os.getpid() != parent or may_end.wait()
        def use_module():
            import slow_module
            assert slow_module.value == 7
        threading.Thread(target=use_module, daemon=True).start()
        has_begun.wait()
        in_child(use_module)
        may_end.set()
    """)


def test_a_child_refuses_an_instance_that_another_thread_was_running(run):
    run("""
        import opyard, pytest
        parent, has_begun, may_end = os.getpid(), threading.Event(), threading.Event()
        runtime = opyard.Runtime(text=BUNDLED)
        instance = opyard.load(FILES + "/cache.pt2", runtime=runtime, optimize=False)
        def multiply(a, b):
            has_begun.set()
            assert os.getpid() != parent or may_end.wait()
            return runtime.ops.aten.addcmul(runtime.ops.aten.zeros_like(a), a, b)
        library = opyard.Library("aten", "IMPL", runtime=runtime)
        library.impl("mul.Tensor", multiply, "CPU")
        def run_instance(instance=instance):
            assert instance(runtime.ops.aten.ones([3]))[0].tolist() == [11, 22, 33]
        def child():
            for _ in range(2):
                with pytest.raises(RuntimeError, match="half written"):
                    run_instance()
            run_instance(opyard.load(FILES + "/cache.pt2", runtime=runtime, optimize=False))
            runtime.close()
        thread = threading.Thread(target=run_instance, daemon=True)
        thread.start()
        has_begun.wait()
        in_child(child)
        may_end.set()
        thread.join()
    """)


def test_forks_at_any_moment_of_another_threads_work(run):
    run("""
        import opyard
        runtime = opyard.Runtime(text=BUNDLED)
        weight = runtime.ops.aten.ones([4]).requires_grad_()
        def differentiate():
            (weight * runtime.ops.aten.rand([4])).sum().backward()
        fork_during(lambda: runtime.reload_plugin("meta"))
        fork_during(lambda: opyard.load(FILES + "/layers.pt2", runtime=runtime))
        fork_during(runtime.audit, times=3)
        fork_during(differentiate)
        fork_during(lambda: compute(runtime))
    """)


def test_forks_while_another_thread_is_in_openblas(run):
    overlay = SITE.parent / "examples/libopenblas.so"
    if not overlay.exists():
        pytest.skip("the OpenBLAS example is not built")
    script = f"""
        import opyard
        aten = opyard.Runtime(text=BUNDLED + "[plugins.openblas]\\npath = '{overlay}'").ops.aten
        x = aten.ones([256, 256])
        def multiply():
            assert aten.mm(x, x).sum().item() == 2**24
        multiply()
        fork_during(multiply)
    """
    run(script, OPENBLAS_NUM_THREADS=2)


def test_opencl_advises_a_child_and_lets_it_free_what_it_inherited(run):
    printed = run("""
        import opyard
        try:
            runtime = opyard.Runtime(text=BUNDLED + "[plugins.opencl]")
            x = runtime.ops.aten._to_copy(runtime.ops.aten.ones([4]), device="opencl")
        except (opyard.PluginError, opyard.NotFoundError):
            print("absent")
            raise SystemExit from None
        def child():
            global x
            for use in (lambda: x + x, x.tolist):
                try:
                    use()
                except RuntimeError as error:
                    assert "forked after OpenCL had started" in str(error) and "spawn" in str(error)
                else:
                    raise AssertionError("no error")
            compute(runtime)
            del x
            runtime.close()
        in_child(child)
        assert x.tolist() == [1, 1, 1, 1]
    """)
    if printed == "absent\n":
        pytest.skip("there is no OpenCL device")


def test_children_draw_their_own_numbers_unless_the_runtime_was_seeded(run):
    printed = run("""
        import opyard
        runtime = opyard.default_runtime()
        def draw():
            print(runtime.ops.aten.rand([4]).tolist(), flush=True)
        def seed_and_draw():
            runtime.seed(7)
            draw()
        draw()
        in_child(draw)
        in_child(lambda: (in_child(draw), draw()))
        draw()
        in_child(seed_and_draw)
        runtime.seed(7)
        in_child(draw)
        draw()
    """).splitlines()
    assert len(set(printed[:5])) == 5
    assert printed[5] == printed[6] == printed[7]
