"""Writes the programs in files/ with PyTorch. They are committed, so the tests need none.

Each NAME has NAME.pt2, and those that run also NAME.inputs.safetensors and, from eager PyTorch,
NAME.expected.safetensors. NAME.core.pt2 is the decomposed form, where that differs in kind.
"""

import inspect
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

FILES = Path(__file__).parent / "files"


class Layers(nn.Module):
    """What `./dev demo` runs. The last layer's weight is a view of the first one's."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Parameter(torch.randn(4, 8) / 2)
        self.bias = nn.Parameter(torch.randn(8))
        self.last = nn.Parameter(self.first.detach()[1:].t())
        self.register_buffer("scale", torch.tensor(0.5), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        hidden = torch.relu(torch.mm(x, self.first) + self.bias)
        return torch.mm(hidden, self.last) * self.scale + torch.tensor([1.0, 2.0, 3.0])


class Dynamic(nn.Module):
    def forward(self, x: Tensor, y: Tensor, z: Tensor) -> tuple[Tensor, Tensor, int, None]:
        batch, length = x.shape
        steps = torch.arange(length, dtype=torch.float32, device=x.device)
        halves = y.view(batch, y.shape[1] // 2, 2).sum(2)
        return (x + steps + halves) * batch, z[1:] / (length / 2), batch * length + 1, None


class Guarded(nn.Module):
    def forward(self, x: Tensor, more: dict[str, Tensor]) -> Tensor:
        pairs = x.view(-1, 2) if x.shape[0] > more["y"].shape[0] else x
        return pairs * more["y"].sum()


class Branches(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(3))

    def forward(self, x: Tensor) -> Any:
        with torch.no_grad():
            doubled = x * 2
        return torch.cond(
            x.sum() > 0,
            lambda a: (a * self.weight, a + 1),
            lambda a: (a - self.weight, torch.relu(a)),
            (doubled,),
        )


class Cache(nn.Module):
    total: Tensor
    last: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.tensor([1.0, 2.0, 3.0]))
        self.register_buffer("total", torch.tensor([10.0, 20.0, 30.0]))
        self.register_buffer("last", torch.zeros(2, 3), persistent=False)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        before = self.last[1].clone()
        self.last[1].copy_(x)
        self.total.copy_(self.total + x * self.weight)
        return self.total, before


class Overwrite(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        x.copy_(x * 2)
        return x + 1


class Arguments(nn.Module):
    def forward(self, x: Tensor, count: int, scale: float, mode: str, bias: None) -> Tensor:
        return x * scale + count if mode == "scale" and bias is None else x


class DataDependent(nn.Module):
    def forward(self, x: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        count = length.item()
        torch._check(count >= 0)
        torch._check(count <= 4)
        return x[:count] * 2, torch.nonzero(x)


class Autocast(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            x = x + 1
        with torch.autocast("cpu", dtype=torch.bfloat16):
            return torch.mm(x, x)


@torch.library.custom_op("absent::first", mutates_args=())
def first(x: Tensor) -> Tensor:
    return x + 1


@torch.library.custom_op("absent::second", mutates_args=())
def second(x: Tensor) -> Tensor:
    return x * 2


first.register_fake(torch.empty_like)
second.register_fake(torch.empty_like)


class Absent(nn.Module):
    def forward(self, x: Tensor) -> Any:
        return first(torch.relu(second(second(x))))


@torch.library.custom_op("transformers::grouped_mm_fallback", mutates_args=())
def grouped_mm(input: Tensor, weight: Tensor, offs: Tensor) -> Tensor:
    return torch._grouped_mm(input, weight, offs)


grouped_mm.register_fake(lambda rows, weight, _: rows.new_empty(len(rows), weight.shape[2]))


class Experts(nn.Module):
    def forward(self, rows: Tensor, weight: Tensor, ends: Tensor) -> Any:
        return grouped_mm(rows, weight, ends)


def save(program: ExportedProgram, name: str) -> None:
    # Stack traces name this machine's paths, and the sample inputs are a pickle.
    for module in program.graph_module.modules():
        for node in getattr(getattr(module, "graph", None), "nodes", ()):
            for key in ("stack_trace", "from_node", "source_fn_stack"):
                node.meta.pop(key, None)
    program.example_inputs = None
    torch.export.save(program, FILES / f"{name}.pt2")


def export(name: str, module: nn.Module, *args: Any, dims: Any = None, core: bool = False) -> None:
    program = torch.export.export(module, args, dynamic_shapes=dims)
    save(program, name)
    if core:
        save(program.run_decompositions(), f"{name}.core")


def record(name: str, module: nn.Module, *args: Tensor) -> None:
    names = inspect.signature(module.forward).parameters
    save_file(dict(zip(names, args, strict=True)), FILES / f"{name}.inputs.safetensors")
    results = module(*args)
    outputs = {
        f"output{i}": torch.as_tensor(each).detach().contiguous()
        for i, each in enumerate(results if isinstance(results, tuple) else (results,))
        if each is not None
    }
    save_file(outputs, FILES / f"{name}.expected.safetensors")


def main() -> None:
    torch.manual_seed(0)
    randn = torch.randn
    batch, length = Dim("batch", min=1, max=8), Dim("length", min=2)
    layers, branches = Layers(), Branches()

    export("layers", layers, randn(2, 4), dims=({0: batch},))
    record("layers", layers, randn(2, 4))
    dims = ({0: batch, 1: length}, {0: batch, 1: 2 * length}, {0: length + 1})
    export("dynamic", Dynamic(), randn(2, 3), randn(2, 6), randn(4), dims=dims)
    record("dynamic", Dynamic(), randn(3, 5), randn(3, 10), randn(6))
    auto = {0: Dim.AUTO}
    export("guarded", Guarded(), randn(8), {"y": randn(3)}, dims=(auto, {"y": auto}))
    export("branches", branches, randn(3))
    record("branches", branches, torch.tensor([1.0, -2.0, 3.0]))
    export("cache", Cache(), randn(3), core=True)
    export("overwrite", Overwrite(), randn(3), core=True)
    dims_of_arguments = (None, Dim.DYNAMIC, None, None, None)
    export("arguments", Arguments(), randn(3), 5, 1.5, "scale", None, dims=dims_of_arguments)
    export("data_dependent", DataDependent(), randn(4), torch.tensor(2))
    record("data_dependent", DataDependent(), torch.tensor([1.0, 0, 3, 0]), torch.tensor(3))
    export("autocast", Autocast(), randn(2, 2))
    export("absent", Absent(), randn(2))
    export("experts", Experts(), randn(3, 2), randn(2, 2, 1), torch.tensor([1, 3]).int())


if __name__ == "__main__":
    main()
