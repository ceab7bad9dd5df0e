"""How programs are read from their files, and how much memory their weights take."""

import os
import zipfile
from pathlib import Path

import numpy as np
import pytest

import opyard

LAYERS = Path(__file__).parents[1] / "programs/files/layers.pt2"
X = np.arange(8, dtype=np.float32).reshape(2, 4)
MEGABYTE = 1 << 20

GROWTH = """
    import pathlib, numpy as np, opyard

    def kilobytes(field):
        lines = pathlib.Path("/proc/self/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field))

    opyard.load({layers!r})(np.ones((2, 4), np.float32))
    before = kilobytes("VmRSS")
    model = opyard.load("model.pt2", device={device!r})
    model(np.ones((1, 512), np.float32))
    print((kilobytes("VmHWM") - before) / 1024)
"""


def export(torch, module, path, decompose=False):
    program = torch.export.export(module, (torch.ones(1, 512),))
    torch.export.save(program.run_decompositions() if decompose else program, path)


def megabytes_to_run(run_python, device="cpu"):
    script = GROWTH.format(layers=str(LAYERS), device=device)
    return float(run_python(script, OMP_NUM_THREADS=1))


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("map_weights", [False, True])
def test_reads_sizes_and_offsets_of_zip64(tmp_path, monkeypatch, method, map_weights):
    path = tmp_path / "wide.pt2"
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    with zipfile.ZipFile(LAYERS) as old, zipfile.ZipFile(path, "w", method) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name))
    assert b"\xff" * 8 in path.read_bytes()
    assert opyard.load(path, map_weights=map_weights)(X).tolist() == opyard.load(LAYERS)(X).tolist()


def test_maps_its_file_only_if_asked(tmp_path):
    path = tmp_path / "model.pt2"
    path.write_bytes(LAYERS.read_bytes())
    owner = opyard.load(path)
    assert str(path) not in Path("/proc/self/maps").read_text()
    mapper = opyard.load(path, map_weights=True, optimize=False)
    assert str(path) in Path("/proc/self/maps").read_text()
    np.testing.assert_allclose(mapper(X), owner(X), rtol=1e-5)


@pytest.mark.parametrize("decompose", [False, True])
def test_holds_a_packed_weight_once(torch, tmp_path, run_python, decompose):
    layers = torch.nn.Sequential(*(torch.nn.Linear(512, 512) for _ in range(48)))
    export(torch, layers, tmp_path / "model.pt2", decompose)
    assert 40 < megabytes_to_run(run_python) < 48 + 16
    assert megabytes_to_run(run_python, "meta") < 16


def test_holds_an_empty_cache_once(torch, tmp_path, run_python):
    class Cached(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("cache", torch.zeros(48 * 512, 512))
            self.cache[::1000, 7] = 3

        def forward(self, x):
            self.cache[:1] += x
            return self.cache.sum()

    export(torch, Cached(), tmp_path / "model.pt2")
    assert megabytes_to_run(run_python) < 48 + 16
    assert opyard.load(tmp_path / "model.pt2")(torch.ones(1, 512)).item() == 25 * 3 + 512


def test_finds_damage_in_any_of_the_weights_that_threads_read(torch, tmp_path):
    path = tmp_path / "model.pt2"
    layers = torch.nn.Sequential(torch.nn.Linear(512, 5000), torch.nn.Linear(5000, 512))
    export(torch, layers, path)
    x = torch.ones(1, 512)
    torch.testing.assert_close(torch.from_dlpack(opyard.load(path)(x)), layers(x))
    with path.open("r+b") as file:
        for place in (5 * MEGABYTE, 15 * MEGABYTE):
            (byte,) = os.pread(file.fileno(), 1, place)
            os.pwrite(file.fileno(), bytes([byte ^ 1]), place)
            with pytest.raises(OSError, match="checksum is wrong"):
                opyard.load(path)
            os.pwrite(file.fileno(), bytes([byte]), place)


def test_a_model_that_was_built_on_meta_runs_only_there(torch, tmp_path):
    with torch.device("meta"):
        layers = torch.nn.Sequential(torch.nn.Linear(512, 3), torch.nn.Linear(3, 700))
        export(torch, layers, tmp_path / "model.pt2")
    result = opyard.load(tmp_path / "model.pt2", device="meta")(torch.ones(1, 512))
    assert tuple(result.shape) == (1, 700)
    with pytest.raises(OSError, match="only on the device meta"):
        opyard.load(tmp_path / "model.pt2")
