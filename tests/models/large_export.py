"""Exports a model of over 4 GiB with PyTorch, and runs it with `opyard run`, owned and mapped.

It needs 5 GB of disk, which it frees again, and about 10 GB of memory. The command line is that of
$OPYARD_BUILD_DIR, or build/release.
"""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import torch

ROOT = Path(__file__).absolute().parents[2]
BUILD = Path(os.environ.get("OPYARD_BUILD_DIR", ROOT / "build/release"))
WIDTH = 1024
ROWS = (1 << 20) + 1000  # of 4 KiB each
IDS = torch.tensor([0, (1 << 19) + 1, (1 << 20) - 1, 1 << 20, ROWS - 1])


def export(path: Path) -> torch.Tensor:
    """Gives PyTorch's answer."""
    torch.manual_seed(0)
    table = torch.zeros(ROWS, WIDTH)
    table[IDS] = torch.randn(len(IDS), WIDTH)
    model = torch.nn.Sequential(
        torch.nn.Embedding(ROWS, WIDTH, _weight=table), torch.nn.Linear(WIDTH, 8)
    ).requires_grad_(False)
    torch.export.save(torch.export.export(model, (IDS,)), path)
    answer: torch.Tensor = model(IDS)
    return answer


def require_zip64(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        weights = [each for each in archive.infolist() if "/weight_" in each.filename]
    if min(max(w.file_size for w in weights), max(w.header_offset for w in weights)) < 1 << 32:
        sys.exit("the export should have a weight of over 4 GiB, and another one after it.")


def main() -> None:
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        model, ids = Path(name, "large.pt2"), Path(name, "ids.npy")
        expected = export(model)
        require_zip64(model)
        np.save(ids, IDS.numpy())
        command = [str(BUILD / "bin/opyard"), "run", str(model), f"input={ids}", "--format=json"]
        for options in ([], ["--map-weights"]):
            report = json.loads(subprocess.check_output([*command, *options]))
            answer = torch.tensor(report["outputs"][0]["values"]).view(expected.shape)
            torch.testing.assert_close(answer, expected, rtol=1e-4, atol=1e-4)
        print(f"An export of {model.stat().st_size} bytes gives PyTorch's answer.")


if __name__ == "__main__":
    main()
