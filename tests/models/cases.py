"""A model with its inputs, and the files that `opyard run` needs of it."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from safetensors.torch import save_file
from torch.utils._pytree import tree_leaves


@dataclass
class Case:
    name: str
    make_model: Callable
    make_inputs: Callable  # gives them by name
    # The sizes that may vary, by input, and inputs with other sizes than those of the export.
    dynamic_shapes: dict | None = None
    make_other_inputs: Callable | None = None
    tolerance: float = 1e-4
    sizes_depend_on_data: bool = False  # then it cannot run on meta


class TensorsOnly(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, inputs):
        results = self.model(**inputs)
        return tuple(each for each in tree_leaves(results) if isinstance(each, torch.Tensor))


def save_tensors(tensors, path):
    save_file({name: each.contiguous().clone() for name, each in tensors.items()}, path)


@torch.no_grad()
def export(case, folder):
    """Writes the program plain and decomposed, its inputs, and eager PyTorch's outputs."""
    torch.manual_seed(0)
    model = TensorsOnly(case.make_model()).eval()
    example = case.make_inputs()
    inputs = (case.make_other_inputs or case.make_inputs)()
    expected = model({name: each.clone() for name, each in inputs.items()})
    shapes = case.dynamic_shapes and {"inputs": {k: case.dynamic_shapes.get(k) for k in inputs}}
    program = torch.export.export(model, (example,), dynamic_shapes=shapes)
    folder.mkdir(parents=True, exist_ok=True)
    torch.export.save(program, folder / "plain.pt2")
    torch.export.save(program.run_decompositions(), folder / "core.pt2")
    names = program.graph_signature.user_inputs
    save_tensors(dict(zip(names, inputs.values(), strict=True)), folder / "inputs.safetensors")
    outputs = {f"output{i}": each for i, each in enumerate(expected)}
    save_tensors(outputs, folder / "expected.safetensors")
