"""Raw registrations, Python kernels, runtimes and errors."""

import gc
import inspect
import logging
import traceback
import weakref

import numpy as np
import pytest
from conftest import BUNDLED

import opyard

X = opyard.tensor([1.0, 2.0])


def test_kernels_stack_and_are_undone(lib):
    op = lib.define("f(Tensor x, *, float by=2.) -> Tensor")
    lib.impl("f", lambda x, *, by: x * by, "CPU")
    with pytest.warns(opyard.OpyardWarning, match="demo::f") as seen:
        newer = lib.impl(op, lambda x, by: NotImplemented if by == 2 else x + by, "CPU")
    assert seen[0].filename == __file__
    assert (op(X).tolist(), op(X, by=5).tolist()) == ([2, 4], [6, 7])
    with pytest.raises(RuntimeError, match=r"test_library\.py"):
        lib.impl(op, print, "CPU", allow_override=False)
    newer.remove()
    newer.remove()
    assert op(X, by=5).tolist() == [5, 10]


def test_closing_frees_the_kernels_and_the_namespace(rt):
    def kernel():
        return 1

    alive = weakref.ref(kernel)
    with opyard.Library("demo", "DEF", runtime=rt) as lib:
        registration = lib.impl(lib.define("f() -> int"), kernel)
        with pytest.raises(RuntimeError, match="demo"):
            opyard.Library("demo", "DEF", runtime=rt)
    registration.remove()
    del kernel, registration
    assert alive() is None
    with pytest.raises(RuntimeError, match="Library is closed"):
        lib.define("g() -> int")
    opyard.Library("demo", "DEF", runtime=rt).close()


def test_registrations_outlive_their_library_object(rt):
    opyard.Library("demo", runtime=rt).define("f() -> int")
    opyard.Library("demo", "IMPL", runtime=rt).impl("f", lambda: 1)
    gc.collect()
    assert rt.ops.demo.f() == 1


def test_a_kernel_may_close_its_own_library(lib):
    op = lib.define("f(Tensor x) -> Tensor")
    lib.impl(op, lambda x: lib.close() or x + 1, "CPU")
    assert op(X).tolist() == [2, 3]


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda lib: lib.define("f(Tensr x) -> ()"), ValueError, r"(?s)test_library\.py.*Tensr"),
        (lambda lib: lib.define("f() -> ()\0"), ValueError, "NUL"),
        (lambda lib: lib.define("other::f() -> ()"), ValueError, "namespace"),
        (lambda lib: lib.impl("f", 3), TypeError, "expected a function"),
        (lambda lib: lib.impl(opyard.ops.aten.add, print), ValueError, "one overload"),
        (lambda lib: lib.fallback(print, "CPU"), ValueError, "no namespace"),
        (lambda lib: opyard.Library("demo", "def"), ValueError, "FRAGMENT"),
    ],
)
def test_mistaken_registrations(lib, mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(lib)


def test_a_fallback_gets_the_operator(lib, rt):
    op = lib.define("f(Tensor x, *, int n=3) -> int")
    calls = []
    with opyard.Library(runtime=rt) as everything:
        everything.fallback(lambda op, x, **rest: calls.append((op, rest)) or 7, "CPU")
        assert op(X) == 7 and calls == [(op, {"n": 3})]
    with pytest.raises(NotImplementedError, match="no kernel for CPU"):
        op(X)


def test_redispatch_and_fallthrough(lib):
    op = lib.define("f(Tensor x) -> Tensor")
    lib.impl(op, lambda x: x * 2, "CPU")
    with lib.impl(op, lambda x: op.redispatch(x + 1), "BackendSelect"):
        assert op(X).tolist() == [4, 6]
    lib.impl(op, opyard.fallthrough, "BackendSelect")
    assert op(X).tolist() == [2, 4]
    with pytest.raises(RuntimeError, match="only a running kernel"):
        op.redispatch(X)


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (lambda x: np.asarray(x) * 2, [2, 4]),
        (lambda x: np.from_dlpack(x)[::-1], [2, 1]),
        (lambda x: x.numpy().sum(), 3),
        (lambda x: bytearray(b"a"), [97]),
    ],
)
def test_a_kernel_may_return_any_array(lib, kernel, expected):
    op = lib.define("f(Tensor x) -> Tensor")
    lib.impl(op, kernel, "CPU")
    assert op(X).tolist() == expected and not op(X).is_read_only


def test_a_kernel_in_pytorch(lib, torch):
    op = lib.define("f(Tensor[] xs) -> Tensor[]")
    lib.impl(op, lambda xs: [torch.from_dlpack(x).cumsum(0) for x in xs], "CPU")
    assert [each.tolist() for each in op([X, torch.ones(2)])] == [[1, 3], [1, 2]]


def test_an_array_over_an_argument_is_a_view_only_if_the_schema_says_so(lib):
    x = X.clone()
    fresh = lib.define("fresh(Tensor x) -> Tensor[]")
    view = lib.define("view(Tensor(a) x) -> Tensor(a)")
    double = lib.define("double_(Tensor(a!) x) -> Tensor(a!)")
    lib.impl(fresh, lambda x: [x.numpy()[1:]], "CPU")
    lib.impl(view, lambda x: x.numpy()[1:], "CPU")
    lib.impl(double, lambda x: np.multiply(x.numpy(), 2, out=x.numpy()), "CPU")
    (copied,), shared = fresh(x), view(x)
    assert double(x) is x
    assert (copied.tolist(), shared.tolist()) == ([2], [4])


@pytest.mark.parametrize("as_given", [lambda out: out, opyard.Tensor.numpy])
def test_the_written_argument_is_returned_even_if_another_shares_its_memory(lib, as_given):
    op = lib.define("f(Tensor before, Tensor(a!) out, Tensor after) -> Tensor(a!)")
    lib.impl(op, lambda before, out, after: as_given(out), "CPU")
    array = np.ones(2)
    out = opyard.from_dlpack(array)
    assert op(array, out, array) is out


@pytest.mark.parametrize(
    ("results", "value", "message"),
    [
        ("Tensor", None, "returned None, where Tensor"),
        ("()", 1, "returned int, where None"),
        ("(int, int)", (1,), "a tuple of 2"),
        ("(Tensor, int)", (X, 1.5), "returned float, where int"),
    ],
)
def test_wrong_results(lib, results, value, message):
    op = lib.define(f"f() -> {results}")
    lib.impl(op, lambda: value)
    with pytest.raises(TypeError, match=message):
        op()


class Unprintable(BaseException):
    def __str__(self):
        raise ValueError


@pytest.mark.parametrize("error", [KeyError("k"), KeyboardInterrupt(), Unprintable()], ids=type)
def test_an_exception_comes_back_as_itself_through_cxx_and_threads(native, error):
    def culprit(*arguments):
        raise error

    lib = opyard.Library(runtime=native)
    with pytest.warns(opyard.OpyardWarning):
        lib.impl("aten::mm", culprit, "CPU")
    square = np.ones((2, 2))
    lib.impl(lib.define("demo::callee(Tensor x) -> Tensor"), lambda x: x @ square)
    for call in (native.ops.demo.callee, native.ops.native.call_on_thread):
        with pytest.raises(type(error)) as caught:
            call(square)
        assert caught.value is error and error.__context__ is None
        names = [frame.name for frame in traceback.extract_tb(error.__traceback__)]
        assert names[1:] == ["<lambda>", "culprit"]
        error.__traceback__ = None


def test_an_exception_that_a_plugin_swallows_is_freed(native):
    class Mine(IndexError):
        pass

    def kernel(x):
        raise errors.pop()

    errors = [Mine()]
    alive = weakref.ref(errors[0])
    lib = opyard.Library("demo", runtime=native)
    lib.impl(lib.define("callee(Tensor x) -> Tensor"), kernel)
    assert native.ops.native.swallow(X) == 3  # OY_OUT_OF_RANGE
    assert alive() is None


def test_endless_recursion_is_an_error(lib):
    op = lib.define("f() -> ()")
    lib.impl(op, lambda: op())
    with pytest.raises(RecursionError):
        op()


BY_CODE = {
    1: ValueError,
    2: TypeError,
    3: IndexError,
    4: opyard.NotFoundError,
    5: NotImplementedError,
    6: RuntimeError,
    8: MemoryError,
    9: opyard.ManifestError,
    10: opyard.PluginError,
    12: OSError,
    14: opyard.DataDependentError,
    15: RuntimeError,
    99: RuntimeError,
}


@pytest.mark.parametrize(("code", "error"), BY_CODE.items())
def test_each_code_has_its_exception(native, code, error):
    with pytest.raises(error, match=r"as asked\n.*native::fail") as caught:
        native.ops.native.fail(code)
    assert type(caught.value) is error


def test_the_log_reaches_warnings_and_logging(native, caplog):
    with pytest.warns(opyard.OpyardWarning, match="mind the gap") as seen:
        native.ops.native.say(2)
    assert seen[0].filename == __file__
    with pytest.raises(opyard.OpyardWarning):
        native.ops.native.say(3)
    with caplog.at_level(logging.INFO, "opyard"):
        native.ops.native.say(0)
        native.ops.native.say(1)
    assert [record.levelname for record in caplog.records] == ["INFO"]


def test_the_audit_and_explain_show_the_python_source(rt):
    lib = opyard.Library("aten", "IMPL", "CPU", runtime=rt)
    assert rt.audit() == []
    line = inspect.currentframe().f_lineno + 1
    lib.impl("rleu", print)
    (finding,) = rt.audit()
    assert (finding.kind, finding.severity, finding.op) == ("dangling-impl", "error", "aten::rleu")
    assert finding.source == f"{__file__}:{line}" and "aten::relu" in finding.suggestion
    lib.impl("alias", print)
    assert f"{__file__}:{line + 4}" in rt.explain(rt.ops.aten.alias.default)
    assert rt.explain("aten::add") == rt.explain(rt.ops.aten.add)
    assert rt.explain("aten::add.Scalar") in rt.explain("aten::add")
    with pytest.raises(opyard.NotFoundError, match="aten::relu"):
        rt.explain("aten::rleu")


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"manifest": "/nonexistent.toml"}, opyard.ManifestError, "nonexistent"),
        ({"manifest": BUNDLED}, ValueError, "use text="),
        ({"text": "plugin = 1"}, opyard.ManifestError, 'Did you mean "plugins"'),
        ({"text": "[plugins.cpuu]"}, opyard.PluginError, 'Did you mean "cpu"'),
    ],
)
def test_runtimes_that_do_not_load(arguments, error, message):
    with pytest.raises(error, match=message):
        opyard.Runtime(**arguments)


def test_a_closed_runtime_refuses_calls_and_leaves_its_tensors(rt, lib):
    ones = rt.ops.aten.ones.default
    t = ones([2])
    rt.close()
    uses = [lambda: ones([2]), lambda: rt.ops.aten, lambda: ones.schema, rt.audit]
    for use in [*uses, lambda: lib.define("f() -> ()")]:
        with pytest.raises(RuntimeError, match="Runtime is closed"):
            use()
    lib.close()
    assert (t + 1).tolist() == [2, 2]
    with pytest.raises(RuntimeError, match="default runtime"):
        opyard.default_runtime().close()


def test_an_operator_of_another_runtime_is_refused(rt):
    with opyard.Library("aten") as library, pytest.raises(ValueError, match="another runtime"):
        library.impl(rt.ops.aten.relu.default, np.negative, "CPU")


def test_a_registration_whose_warning_raises_is_undone(rt):
    with pytest.raises(opyard.OpyardWarning):
        opyard.Library("aten", runtime=rt).impl("relu", np.negative, "CPU")
    assert rt.ops.aten.relu(np.ones(1)).tolist() == [1]


@pytest.mark.parametrize("give", [lambda a: a, lambda a: a[:], memoryview])
def test_a_kernel_may_refill_the_array_that_it_returned(lib, give):
    kept = [np.zeros(2, "f")]
    one, two = lib.define("one(Tensor x) -> Tensor"), lib.define("two(Tensor x) -> (Tensor, int)")
    pair = [np.zeros(2, "f"), 0]
    lib.impl(one, lambda x: give(np.multiply(x.numpy(), 2, out=kept[0])), "CPU")
    lib.impl(two, lambda x: np.multiply(x.numpy(), 3, out=pair[0]).size and pair, "CPU")
    results = [(one(x), two(x)[0]) for x in (np.ones(2, "f"), np.zeros(2, "f"))]
    assert [each.tolist() for each in results[0]] == [[2, 2], [3, 3]]
