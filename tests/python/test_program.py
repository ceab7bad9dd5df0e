from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import opyard

FILES = Path(__file__).parents[1] / "programs/files"


def floats(*values):
    return np.array(values, dtype=np.float32)


def test_takes_and_gives_what_the_model_did():
    guarded = opyard.load(FILES / "guarded.pt2")
    x, more = floats(1, 2, 3, 4), {"y": floats(1, 2)}
    assert guarded(x, more).tolist() == [[3, 6], [9, 12]]
    assert guarded(more=more, x=x).tolist() == [[3, 6], [9, 12]]
    assert opyard.load(FILES / "arguments.pt2")(floats(2, 4, 6), 7, 1.5).tolist() == [10, 13, 16]

    ones = [np.ones(shape, dtype=np.float32) for shape in ((1, 2), (1, 4), 3)]
    first, _, count, nothing = opyard.load(FILES / "dynamic.pt2")(*ones)
    assert (first.tolist(), count, nothing) == ([[3, 4]], 3, None)


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_loads_a_files_bytes(kind):
    file, x = FILES / "layers.pt2", np.ones((5, 4), dtype=np.float32)
    assert opyard.load(kind(file.read_bytes()))(x).tolist() == opyard.load(bytes(file))(x).tolist()
    with pytest.raises(OSError, match=r"the program in memory.*truncated"):
        opyard.load(kind(file.read_bytes()[:100]))


def test_gives_shapes_on_meta():
    result = opyard.load(FILES / "layers.pt2", device="meta")(np.ones((5, 4), dtype=np.float32))
    assert (tuple(result.shape), str(result.device)) == ((5, 3), "meta")


def test_each_instance_has_its_own_buffers():
    model = opyard.load(FILES / "cache.pt2")
    model(floats(1, 1, 1))
    assert model(floats(1, 1, 1))[0].tolist() == [12, 24, 36]

    def converse(who):
        instance = model.new_instance()
        return [instance(floats(who, 0, 0))[0].tolist()[0] for _ in range(50)][-1]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(converse, range(4))) == [10, 60, 110, 160]


def test_writes_to_an_array_that_the_model_writes_to():
    x = floats(1, 2, 3)
    opyard.load(FILES / "overwrite.core.pt2")(x)
    assert x.tolist() == [2, 4, 6]


def test_runs_python_kernels(rt):
    with pytest.raises(NotImplementedError, match=r"(?s)absent::first.*absent::second"):
        opyard.load(FILES / "absent.pt2", runtime=rt)
    library = opyard.Library("absent", runtime=rt)
    for name in ("first", "second"):
        library.define(f"{name}(Tensor x) -> Tensor")
        library.impl(name, lambda x: x + 1, "CPU")
    assert opyard.load(FILES / "absent.pt2", runtime=rt)(floats(1, -5)).tolist() == [4, 1]


def test_says_what_is_wrong(rt, tmp_path):
    model = opyard.load(FILES / "layers.pt2", runtime=rt)
    with pytest.raises(TypeError, match="float64"):
        model(np.ones((2, 4)))
    with pytest.raises(IndexError, match="must be from 1 to 8"):
        model(np.ones((9, 4), dtype=np.float32))
    with pytest.raises(TypeError, match=r"takes \(x\), but is given 2"):
        model(1, 2)
    with pytest.raises(TypeError, match='"x" is object'):
        model(object())
    with pytest.raises(OSError, match="No such file"):
        opyard.load(tmp_path / "none.pt2")
    rt.close()
    with pytest.raises(RuntimeError, match="closed"):
        model(np.ones((2, 4), dtype=np.float32))


def test_matches_a_fresh_export(torch, tmp_path):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = torch.nn.Linear(4, 3)

        def forward(self, pair, *, scale):
            y = self.linear(pair[0] + pair[1])
            return {"it's": y * scale, "rest": (y.relu(), y.sum())}

    model, pair, scale = Model(), [torch.randn(2, 4), torch.randn(2, 4)], torch.randn(3)
    torch.export.save(torch.export.export(model, (pair,), {"scale": scale}), tmp_path / "m.pt2")
    result = opyard.load(tmp_path / "m.pt2")(pair, scale=scale)
    ours = torch.utils._pytree.tree_map(torch.from_dlpack, result)
    torch.testing.assert_close(ours, model(pair, scale=scale))


def test_an_array_that_would_be_copied_is_refused_where_the_model_writes_to_it(rt):
    backwards = np.arange(3, dtype=np.float32)[::-1]
    with pytest.raises(BufferError, match="negative stride"):
        opyard.load(FILES / "overwrite.pt2", runtime=rt)(backwards)
    assert opyard.load(FILES / "strict.pt2", runtime=rt)(backwards, backwards).tolist() == [4, 2, 0]
