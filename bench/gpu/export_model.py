"""Writes one model for both sides, without using the GPU: export_model.py NAME FOLDER"""

import sys
from pathlib import Path

import gpu_models
import torch
from safetensors.torch import save_file


def write(name: str, folder: Path) -> None:
    model, inputs = gpu_models.build(name)
    folder.mkdir(parents=True, exist_ok=True)
    save_file(inputs, folder / "inputs.safetensors")
    torch.save(model, folder / "eager.pt")
    torch.export.save(torch.export.export(model, tuple(inputs.values())), folder / "model.pt2")


if __name__ == "__main__":
    write(sys.argv[1], Path(sys.argv[2]))
