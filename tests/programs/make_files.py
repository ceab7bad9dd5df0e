"""Writes the programs in files/ with PyTorch. They are committed, so the tests need none.

Each NAME has NAME.pt2, and those that run also NAME.inputs.safetensors and, from eager PyTorch,
NAME.expected.safetensors. NAME.core.pt2 is the decomposed form, where that differs in kind.
"""

import inspect
import math
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from torch.nn import functional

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


class Keywords(nn.Module):
    def forward(self, K: Tensor, k: Tensor) -> Tensor:
        return K - k


class Numbers(nn.Module):
    """Its length goes into a tensor, into nested branches, and into ints of more than 64 bits."""

    def forward(self, x: Tensor) -> tuple[Any, ...]:
        length = x.shape[0]
        torch._check(length <= 16)

        def inner(a: Tensor) -> Any:
            return torch.cond(a.sum() > 2, lambda b: b * length, lambda b: b + length, (a,))

        return (
            x * torch.tensor([length, 2]).sum(),
            torch.cond(x.sum() > 0, inner, lambda a: a - length, (x,)),
            x * (length * 2**62) / 2**63,
            x.long() * (2**64 - 1),
            length * 2**63 % 7,
            length * (2**64 - 1),
        )


class DataDependent(nn.Module):
    def forward(self, x: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        count = length.item()
        torch._check(count >= 0)
        torch._check(count <= 4)
        return x[:count] * 2, torch.nonzero(x)


class Noise(nn.Module):
    def forward(self) -> Tensor:
        return torch.rand(4)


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


class Rewrites(nn.Module):
    """Sums with a relu, some of which may be fused, and writes, some of which others can see."""

    count: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(32))
        self.register_buffer("count", torch.ones(32))

    def forward(self, a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
        scaled = torch.relu(torch.add(a, b, alpha=3))
        in_place = (a - b).add_(self.weight.exp()).relu_()
        kept = a + b
        used_elsewhere = torch.relu(kept)
        early = a + self.count
        self.count.add_(1)
        across_a_write = torch.relu(early)
        product = a * b
        row = product[0]
        product.clamp_(min=0)
        return scaled, in_place, kept, used_elsewhere, across_a_write, row


class Strides(nn.Module):
    """Results that depend on where in memory a value lies, which lowering must not change."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(2, 3, 3, padding=1)
        self.second = nn.Conv2d(3, 3, 3, padding=1)

    def forward(self, x: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        chosen = self.first(x)[mask]
        torch._check(chosen.shape[0] > 1)
        written = self.second(chosen)
        written.flatten(1).add_(1)
        tail = (x * 2).flatten()[2:].add_(1)
        return written, tail.as_strided((2,), (1,), 0), x.abs()[1].as_strided((2,), (1,), 0)


class Column(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        x[1:].add_(10)
        return x.as_strided((2,), (2 * x.stride(0),), x.storage_offset() + x.stride(0)) * 1


class Between(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.as_strided((3,), (1,), x.storage_offset()) * 1


class TwoWrites(nn.Module):
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return x.add_(1) + y.mul_(2)


class Bystander(nn.Module):
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        y.mul_(3)
        return x


class Pixel(nn.Module):
    """The view works only if the code, of one pixel, does not look channels-last."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(8, 3, 4, 4))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        code = functional.conv2d(x, self.weight)
        return functional.conv_transpose2d(code, self.weight).view(1, -1), code


class Sum(nn.Module):
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return x + y


class Fusions(nn.Module):
    """Each layer that the cpu plugin fuses, with each of its endings."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(2, 16, 3, stride=2, padding=1, bias=False)
        self.square = nn.Conv2d(16, 16, 3, padding=1)
        self.depthwise = nn.Conv2d(16, 16, 3, padding=1, groups=16)
        self.grouped = nn.Conv2d(16, 16, 1, groups=2)
        self.norm = nn.BatchNorm2d(16).eval()
        for vector in self.norm.state_dict().values():
            vector += torch.rand_like(vector) if vector.is_floating_point() else 0
        self.linear = nn.Linear(16, 16)
        self.unbiased = nn.Linear(16, 16, bias=False)

    def image(self, x: Tensor) -> Tensor:
        x = functional.max_pool2d(self.norm(self.stem(x)).relu(), 2, 1)
        x = (self.norm(self.square(x)) + x).relu_()
        x = functional.relu6(self.norm(self.depthwise(x)))
        return functional.silu(self.square(self.grouped(x)))

    def text(self, x: Tensor) -> Tensor:
        x = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-3)
        x = functional.gelu(self.linear(x))
        x = x + self.unbiased(functional.gelu(self.linear(x), approximate="tanh"))
        y = torch.addmm(self.linear.bias, x.view(-1, 16), self.unbiased.weight).view(x.shape)
        x = 0.5 * y * (1 + torch.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y.pow(3))))
        heads = x.view(x.shape[0], -1, 2, 8).transpose(1, 2)
        mask = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).tril(-1)
        return functional.scaled_dot_product_attention(heads, heads, heads, mask)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        image = self.image(x)
        rows = image.flatten(2).transpose(1, 2).contiguous()
        # The last residual broadcasts, which the fused kernel leaves to the original operators.
        return image, self.text(rows), self.linear(rows) + rows[:, :1]


class Packed(nn.Module):
    """Its weights are large enough to be freed once packed, and fill no whole number of panels."""

    def __init__(self) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(10, 70, (2, 3))
        self.linear = nn.Linear(70, 67)
        self.register_buffer("keep", torch.arange(67) % 3 > 0, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        features = self.convolution(x).relu().sum((2, 3))
        result: Tensor = self.linear(features) * self.keep
        return result


class Tokens(nn.Module):
    """A language model's indices and masks, around one layer."""

    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(11, 8)
        self.positions = nn.Embedding(6, 8)
        self.norm = nn.LayerNorm(8)
        self.register_buffer("causal", torch.ones(6, 6).tril(), persistent=False)

    def forward(self, ids: Tensor, attended: Tensor) -> Tensor:
        length = ids.shape[1]
        x = self.words(ids) + self.positions(torch.arange(length, device=ids.device))
        mask = self.causal.bool()[:length, :length] & (attended[:, None, None] > 0)
        heads = self.norm(x).view(-1, length, 2, 4).transpose(1, 2)
        mixed = functional.scaled_dot_product_attention(heads, heads, heads, mask)
        x = x + functional.gelu(mixed.transpose(1, 2).flatten(2))
        return functional.linear(x, self.words.weight)


class Weighted(nn.Module):
    """Promotes a mask and indices in arithmetic on floats."""

    def forward(self, x: Tensor, ids: Tensor) -> Tensor:
        return x * (ids != 0).unsqueeze(-1) + torch.arange(3)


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
    save(torch.export.export(Keywords(), (), {"k": torch.ones(1), "K": torch.ones(1)}), "keywords")
    export("numbers", Numbers(), torch.ones(2), dims=({0: Dim.DYNAMIC},))
    with torch.device("meta"):
        export("weightless", nn.Linear(3, 2), torch.ones(1, 3))
    export("noise", Noise())
    export("absent", Absent(), randn(2))
    export("experts", Experts(), randn(3, 2), randn(2, 2, 1), torch.tensor([1, 3]).int())
    torch.manual_seed(0)
    fusions = Fusions()
    export("fusions", fusions, randn(2, 2, 7, 8), dims=({0: batch},), core=True)
    record("fusions", fusions, randn(3, 2, 7, 8))
    rewrites = Rewrites()
    export("rewrites", rewrites, randn(4, 32), randn(4, 32), dims=({0: batch}, {0: batch}))
    record("rewrites", rewrites, randn(4, 32), randn(4, 32))
    strides, images = Strides(), (randn(3, 2, 4, 4), torch.tensor([True, False, True]))
    export("strides", strides, *images)
    record("strides", strides, *images)
    export("column", Column(), torch.zeros(4, 2)[:, 1], core=True)
    export("between", Between(), torch.zeros(4, 2)[:, 1])
    export("two_writes", TwoWrites(), torch.zeros(2, 2), torch.zeros(2, 2))
    bystander = torch.export.export(Bystander(), (torch.zeros(2), torch.zeros(2)))
    save(bystander.run_decompositions(), "bystander.core")
    export("pixel", Pixel(), torch.ones(1, 3, 4, 4))
    export("lookup", nn.Embedding(4, 2), torch.tensor([0, 3]))
    dims_of_sum = ({0: Dim.DYNAMIC},) * 2
    save(
        torch.export.export(Sum(), (randn(3), randn(3)), dynamic_shapes=dims_of_sum, strict=True),
        "strict",
    )
    torch.manual_seed(0)
    packed = Packed()
    export("packed", packed, randn(2, 10, 3, 4), core=True)
    record("packed", packed, randn(2, 10, 3, 4))
    tokens, ids = Tokens(), torch.randint(11, (2, 4))
    attended = torch.tensor([[1, 1, 1, 1], [1, 1, 0, 0]])
    export("tokens", tokens, ids, attended, dims=({0: batch, 1: Dim.AUTO},) * 2, core=True)
    record("tokens", tokens, ids, attended)
    export("weighted", Weighted(), torch.zeros(4, 6)[:, ::2], attended[1].clone())
    record("weighted", Weighted(), torch.arange(12.0).view(4, 3), attended[1].clone())


if __name__ == "__main__":
    main()
