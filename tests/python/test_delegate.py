"""Graph compilers that are written in Python."""

import gc
import weakref

import numpy as np
import pytest
from conftest import BUNDLED
from program_files import FILES

import opyard

FUNCTIONS = {
    "aten::mm": np.matmul,
    "aten::relu": lambda x: np.maximum(x, 0),
    "aten::add.Tensor": lambda x, y, alpha: x + alpha * y,
    "aten::mul.Tensor": np.multiply,
}
X = np.arange(8, dtype=np.float32).reshape(2, 4) - 3


class Interpreter(opyard.Delegate):
    def __init__(self):
        self.parts = []

    def select(self, graph, node):
        return None if node.op in FUNCTIONS else "NumPy is not asked for it"

    def compile(self, part):
        self.parts.append(part)
        constants = {v: np.asarray(v.value) for v in part.variables if v.is_constant}

        def run(*inputs):
            known = constants | dict(zip(part.inputs, map(np.asarray, inputs), strict=True))
            for node in part.nodes:
                given = [known.get(each, each) for each in node.arguments.values()]
                known[node.results[0]] = FUNCTIONS[node.op](*given).astype(np.float32)
            return [known[output] for output in part.outputs]

        return run


class Caching(Interpreter):
    def identity(self, device):
        return np.__version__

    def save(self, compiled):
        return b"made"

    def load(self, part, blob):
        self.blob = blob
        return self.compile(part)


def load(runtime, name="layers"):
    return opyard.load(FILES / f"{name}.pt2", runtime=runtime)


def test_it_runs_a_model_and_is_compiled_for_each_size(rt, lib):
    plain = load(rt)
    delegate = Interpreter()
    lib.add_delegate("numpy", delegate)
    model = load(rt)
    for x in (X, X[:1], X):
        np.testing.assert_allclose(model(x), plain(x), rtol=1e-5)
    assert [part.inputs[0].value.shape for part in delegate.parts] == [(2, 4), (1, 4)]


def test_a_part_can_be_read_after_it_is_compiled(rt, lib):
    delegate = Interpreter()
    lib.add_delegate("numpy", delegate)
    load(rt)(X)
    (part,) = delegate.parts
    relu = part.nodes[2]
    assert (part.name, part.device, repr(relu)) == (
        "numpy::part0",
        opyard.device("cpu"),
        "%relu = aten::relu(self=%add)",
    )
    assert relu.arguments["self"].producer is part.nodes[1]
    assert relu.results[0].use_count == 1
    assert part.inputs[0].producer is None
    assert part.nodes[0].arguments["mat2"].name == "first"


def test_a_symbolic_one_is_compiled_once_and_gets_ranges(rt, lib):
    class Symbolic(Interpreter):
        symbolic = True

    delegate = Symbolic()
    lib.add_delegate("numpy", delegate)
    model = load(rt)
    assert (model(X).shape, model(np.tile(X, (3, 1))).shape) == ((2, 3), (6, 3))
    (part,) = delegate.parts
    assert part.inputs[0].value.shape[0].max == 8


def test_the_graph_of_select_expires(rt, lib):
    class Keeper(Interpreter):
        def select(self, graph, node):
            self.graph = graph
            return "no"

    delegate = Keeper()
    lib.add_delegate("numpy", delegate)
    load(rt)
    with pytest.raises(RuntimeError, match="only until it returns"):
        _ = delegate.graph.nodes


@pytest.mark.parametrize(
    ("select", "error"), [(lambda *_: 1 / 0, ZeroDivisionError), (lambda *_: True, TypeError)]
)
def test_a_mistake_in_select_is_raised_by_load(rt, lib, select, error):
    lib.add_delegate("numpy", type("Mistaken", (Interpreter,), {"select": select})())
    with pytest.raises(error):
        load(rt)


@pytest.mark.parametrize(
    ("compile_part", "words"),
    [
        (lambda *_: 1 / 0, "ZeroDivisionError"),
        (lambda *_: "a blob", "is a function"),
        (lambda *_: lambda x: x, "a list of its 1 outputs"),
        (lambda *_: lambda x: [x], r"should be float32 \[2, 3\]"),
        (lambda *_: lambda x: NotImplemented, "declines"),
    ],
)
def test_kernels_take_over_from_a_part_that_fails(rt, lib, compile_part, words):
    wanted = load(rt)(X)
    lib.add_delegate("numpy", type("Failing", (Interpreter,), {"compile": compile_part})())
    with pytest.warns(opyard.OpyardWarning, match=words):
        np.testing.assert_allclose(load(rt)(X), wanted, rtol=1e-6)


def test_a_second_runtime_loads_the_blob(tmp_path):
    delegates = [Caching(), Caching()]
    for delegate in delegates:
        with opyard.Runtime(text=f"{BUNDLED}[cache]\nfolder = '{tmp_path}/blobs'") as runtime:
            opyard.Library(runtime=runtime).add_delegate("numpy", delegate)
            load(runtime)(X)
    assert [getattr(each, "blob", None) for each in delegates] == [None, b"made"]


def test_it_is_freed_with_its_last_program(rt, lib):
    delegate = Interpreter()
    with lib.add_delegate("numpy", delegate):
        model = load(rt)
        model(X)
    load(rt)(X)
    assert len(delegate.parts) == 1
    watch = weakref.ref(delegate)
    del delegate, model
    rt.collect()
    gc.collect()
    assert watch() is None


def test_an_incomplete_one_is_refused(lib):
    with pytest.raises(TypeError, match=r"an instance of opyard\.Delegate"):
        lib.add_delegate("numpy", Interpreter)
    with pytest.raises(TypeError, match="all of identity"):
        lib.add_delegate("numpy", type("Half", (Interpreter,), {"save": Caching.save})())
