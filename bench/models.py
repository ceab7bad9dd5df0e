"""The benchmark's models, with seeded random weights: models.py NAME FOLDER writes one out.

The folder gets model.pt2, model.onnx, TorchScript's model.pt, and the inputs and PyTorch's answer
as .npy files.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

Inputs = dict[str, torch.Tensor]


class FirstOutput(torch.nn.Module):
    """A model of `transformers` as a function to one tensor: its hidden states, or its logits."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor, mask: torch.Tensor | None = None) -> Any:
        return (self.model(x) if mask is None else self.model(x, attention_mask=mask))[0]


def tokens(config: Any, count: int) -> Inputs:
    x = torch.randint(config.vocab_size, (1, count))
    return {"x": x, "mask": torch.ones_like(x)}


def minilm() -> tuple[torch.nn.Module, Inputs]:
    config = transformers.BertConfig(
        hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    return transformers.BertModel(config, add_pooling_layer=False), tokens(config, 128)


def gpt2() -> tuple[torch.nn.Module, Inputs]:
    config = transformers.GPT2Config(use_cache=False)
    return transformers.GPT2LMHeadModel(config), tokens(config, 64)


def resnet18() -> tuple[torch.nn.Module, Inputs]:
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    return transformers.ResNetForImageClassification(config), {"x": torch.randn(1, 3, 224, 224)}


MODELS: dict[str, Callable[[], tuple[torch.nn.Module, Inputs]]] = {
    each.__name__: each for each in (minilm, gpt2, resnet18)
}


def build(name: str) -> tuple[torch.nn.Module, Inputs]:
    torch.manual_seed(0)
    model, inputs = MODELS[name]()
    # Biases and norms start as zeros and ones, which an optimiser could leave out.
    for vector in model.state_dict().values():
        if vector.dim() == 1 and vector.is_floating_point():
            vector += 0.1 * torch.rand_like(vector)
    return FirstOutput(model).eval().requires_grad_(False), inputs


def write(name: str, folder: Path) -> None:
    model, inputs = build(name)
    folder.mkdir(parents=True, exist_ok=True)
    for key, value in inputs.items():
        np.save(folder / f"{key}.npy", value.numpy())
    program = torch.export.export(model, tuple(inputs.values()))
    torch.export.save(program, folder / "model.pt2")
    torch.onnx.export(program, f=folder / "model.onnx", verbose=False)
    traced = torch.jit.trace(model, tuple(inputs.values()), check_trace=False)  # type: ignore[no-untyped-call]
    traced.save(folder / "model.pt")
    np.save(folder / "expected.npy", model(**inputs).numpy())  # last: it marks the folder complete


if __name__ == "__main__":
    write(sys.argv[1], Path(sys.argv[2]))
