"""The models that are timed on a GPU, with seeded random weights."""

from collections.abc import Callable
from typing import Any

import torch
import transformers

Inputs = dict[str, torch.Tensor]
Case = tuple[torch.nn.Module, Inputs]


class Classifier(torch.nn.Module):
    """A model of `transformers` as a function to its first output."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor, mask: torch.Tensor | None = None) -> Any:
        return (self.model(x) if mask is None else self.model(x, attention_mask=mask))[0]


class Decoder(torch.nn.Module):
    """One step of decoding. It is also the static key/value cache that the model writes to."""

    def __init__(self, config: Any, batch: int, length: int) -> None:
        super().__init__()
        self.model = transformers.LlamaForCausalLM(config)
        self.length = length
        shape = (batch, config.num_key_value_heads, length, config.head_dim)
        for layer in range(config.num_hidden_layers):
            self.register_buffer(f"keys{layer}", torch.randn(shape) / 2)
            self.register_buffer(f"values{layer}", torch.randn(shape) / 2)

    def forward(self, x: torch.Tensor, position: torch.Tensor) -> Any:
        seen = torch.arange(self.length, device=x.device) <= position
        return self.model(
            x,
            attention_mask=seen.view(1, 1, 1, -1),
            position_ids=position.view(1, 1),
            past_key_values=CacheAt(self, position),
        ).logits


class CacheAt:
    def __init__(self, decoder: Decoder, position: torch.Tensor) -> None:
        self.decoder = decoder
        self.position = position

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, layer: int, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        return (
            self.decoder.get_buffer(f"keys{layer}").index_copy_(2, self.position, keys),
            self.decoder.get_buffer(f"values{layer}").index_copy_(2, self.position, values),
        )


def bert(batch: int, length: int) -> Case:
    config = transformers.BertConfig()
    x = torch.randint(config.vocab_size, (batch, length))
    mask = torch.arange(length) < torch.randint(length * 3 // 4, length, (batch, 1))
    model = transformers.BertModel(config, add_pooling_layer=False)
    return Classifier(model), {"x": x, "mask": mask.long()}


def resnet50(batch: int) -> Case:
    model = transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=1000))
    return Classifier(model), {"x": torch.randn(batch, 3, 224, 224)}


def smollm2() -> Any:
    return transformers.LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        max_position_embeddings=8192,
        tie_word_embeddings=True,
        use_cache=False,
    )


def decoding(batch: int, length: int) -> Case:
    config = smollm2()
    inputs = {
        "x": torch.randint(config.vocab_size, (batch, 1)),
        "position": torch.tensor([length - 8]),
    }
    return Decoder(config, batch, length), inputs


def prefill(length: int) -> Case:
    config = smollm2()
    model = transformers.LlamaModel(config)
    return Classifier(model), {"x": torch.randint(config.vocab_size, (1, length))}


CASES: dict[str, tuple[Callable[[], Case], torch.dtype]] = {
    "bert-1x128": (lambda: bert(1, 128), torch.bfloat16),
    "bert-32x512": (lambda: bert(32, 512), torch.bfloat16),
    "bert-32x512-float32": (lambda: bert(32, 512), torch.float32),
    "resnet50-1": (lambda: resnet50(1), torch.bfloat16),
    "resnet50-64": (lambda: resnet50(64), torch.bfloat16),
    "resnet50-64-float16": (lambda: resnet50(64), torch.float16),
    "resnet50-64-float32": (lambda: resnet50(64), torch.float32),
    "decode-1x2048": (lambda: decoding(1, 2048), torch.bfloat16),
    "decode-16x1024": (lambda: decoding(16, 1024), torch.bfloat16),
    "prefill-8192": (lambda: prefill(8192), torch.bfloat16),
}


def build(name: str) -> Case:
    torch.manual_seed(0)
    make, dtype = CASES[name]
    model, inputs = make()
    # Biases and norms start as zeros and ones, which an optimiser could leave out.
    for vector in model.state_dict().values():
        if vector.dim() == 1 and vector.is_floating_point():
            vector += 0.1 * torch.rand_like(vector)
    cast = {key: x.to(dtype) if x.is_floating_point() else x for key, x in inputs.items()}
    return model.to(dtype).eval().requires_grad_(False), cast
