"""A program gives the dtypes that its file records, or an error."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import opyard

FILES = Path(__file__).parents[1] / "programs/files"
INT32, FLOAT32 = 4, 7  # as the export numbers them

# autocast.pt2 adds 1, which makes the 257 that bfloat16 rounds to 256, and then squares the matrix.
X = np.array([[256, -1], [-1, 2]], dtype=np.float32)
ROUNDED = [[65536, 0], [0, 9]]


def edited(folder, change):
    """autocast.pt2, after `change` has seen the last region's arguments and its graph."""
    path = folder / "edited.pt2"
    with zipfile.ZipFile(FILES / "autocast.pt2") as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            data = old.read(name)
            if name.endswith("models/model.json"):
                model = json.loads(data)
                region = model["graph_module"]["graph"]["nodes"][-1]
                arguments = [each["arg"] for each in region["inputs"]]
                change(arguments, arguments[4]["as_graph"]["graph"])
                data = json.dumps(model)
            new.writestr(name, data)
    return path


def leave_only_the_record(arguments, graph):
    arguments[2]["as_bool"] = False


@pytest.mark.parametrize("optimize", [True, False])
def test_casts_are_found_from_the_record_alone(tmp_path, optimize):
    result = opyard.load(edited(tmp_path, leave_only_the_record), optimize=optimize)(X)
    assert (result.dtype, result.tolist()) == (opyard.bfloat16, ROUNDED)


def test_without_shape_rules_a_region_runs_and_a_bare_record_is_an_error(tmp_path):
    with opyard.Runtime(text="[plugins.aten]\n[plugins.cpu]") as runtime:
        assert opyard.load(FILES / "autocast.pt2", runtime=runtime)(X).tolist() == ROUNDED
        model = opyard.load(edited(tmp_path, leave_only_the_record), runtime=runtime)
        with pytest.raises(TypeError, match='"mm" is float32, but the export recorded bfloat16'):
            model(X)


def test_a_record_that_no_cast_explains_is_refused_at_load(tmp_path):
    def compare(arguments, graph):
        graph["nodes"][0]["target"] = "torch.ops.aten.eq.Tensor"
        graph["nodes"][0]["inputs"][1]["name"] = "other"

    with pytest.raises(NotImplementedError, match="gives bool where the export recorded bfloat16"):
        opyard.load(edited(tmp_path, compare))


def test_a_cast_is_kept_whatever_is_recorded_for_it(tmp_path):
    def convert(arguments, graph):
        graph["nodes"][0]["target"] = "torch.ops.aten.to.dtype"
        graph["nodes"][0]["inputs"][1] = {"name": "dtype", "arg": {"as_scalar_type": INT32}}
        graph["tensor_values"]["mm"]["dtype"] = FLOAT32

    with pytest.raises(TypeError, match="is int32, but the export recorded float32"):
        opyard.load(edited(tmp_path, convert))(X)


def test_a_kernel_that_gives_another_dtype_is_an_error(rt):
    library = opyard.Library("absent", runtime=rt)
    for name in ("first", "second"):
        library.define(f"{name}(Tensor x) -> Tensor")
        library.impl(name, lambda x: x.to(opyard.float64), "CPU")
    with pytest.raises(TypeError, match=r"(?s)is float64, but .* float32.*absent::second"):
        opyard.load(FILES / "absent.pt2", runtime=rt)(np.ones(2, dtype=np.float32))


@pytest.fixture
def agrees(torch, tmp_path):
    """Holds opyard against eager PyTorch for a function, which may use the given layers."""

    def check(function, x, *layers):
        module = type("Case", (torch.nn.ModuleList,), {"forward": lambda _, x: function(x)})(layers)
        torch.export.save(torch.export.export(module, (x,)), tmp_path / "case.pt2")
        results = opyard.load(tmp_path / "case.pt2")(x)
        with torch.no_grad():
            torch.testing.assert_close([torch.from_dlpack(each) for each in results], function(x))

    torch.manual_seed(0)
    return check


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_nested_regions(torch, agrees, dtype):
    def function(x):
        with torch.autocast("cpu", dtype=getattr(torch, dtype)):
            short = torch.inner(x[0], x[0])
            with torch.autocast("cpu", enabled=False):
                exact = x @ x
            vectors = torch.linalg.vecdot(x, x)
            return short, exact, vectors, torch.addbmm(x[0], x, x), short.prod(), short * exact

    agrees(function, torch.randint(-3, 4, (2, 4, 4)) + 2.0**-12)


def test_a_recurrent_layer_multiplies_in_16_bits(torch, agrees):
    gru, cell = torch.nn.GRU(4, 4), torch.nn.LSTMCell(4, 4)

    def function(x):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            return *gru(x), *cell(x)

    agrees(function, torch.randn(3, 4), gru, cell)


def test_an_export_that_was_made_inside_autocast(torch, agrees):
    with torch.autocast("cpu", dtype=torch.bfloat16):
        agrees(lambda x: [(x @ x).to(torch.bfloat16), (x @ x).float()], torch.from_numpy(X) + 1)


def test_an_export_with_another_default_dtype(torch, agrees):
    torch.set_default_dtype(torch.float64)
    try:
        agrees(lambda x: [x / 3, x.sqrt(), torch.full((2,), 0.1)], torch.arange(3))
    finally:
        torch.set_default_dtype(torch.float32)
