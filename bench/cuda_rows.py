"""The cuda plugin's work in bfloat16, as counted by the interpreter that the tests run it on."""

import functools
import sys
import tempfile
from pathlib import Path

from measuring import Comparison, output_of


def export_bert(path: Path, layers: int) -> None:
    """BERT-base with a padding mask. Its vocabulary is small, as that adds no launch."""
    import torch
    import transformers

    import models

    config = transformers.BertConfig(num_hidden_layers=layers, vocab_size=100)
    model = models.FirstOutput(transformers.BertModel(config, add_pooling_layer=False))
    model.bfloat16().eval().requires_grad_(False)
    for weight in model.parameters():  # zeros and ones could be optimised away
        weight.uniform_(-0.1, 0.1)
    tokens = torch.randint(config.vocab_size, (8, 512))
    torch.export.save(torch.export.export(model, (tokens, torch.ones_like(tokens))), path)


def comparisons(programs: Path) -> list[Comparison]:
    counter = programs / "bench_cuda_counts"
    if not counter.exists():
        print("skipped the rows cuda/*: they need the CUDA Toolkit", file=sys.stderr)
        return []

    def count(what: str | Path) -> float:
        return float(output_of(counter, what).stdout)

    def launches_of_a_layer() -> float:
        with tempfile.TemporaryDirectory() as folder:
            one, two = Path(folder, "one.pt2"), Path(folder, "two.pt2")
            export_bert(one, 1)
            export_bert(two, 2)
            return count(two) - count(one)

    def instructions(case: str, budget: float, each: str) -> Comparison:
        name, against = f"cuda/{case}/instructions", f"the budget for {each}"
        return Comparison(name, functools.partial(count, case), lambda: budget, against, 1, "count")

    return [
        instructions("attention", 80, "a score"),
        instructions("layer_norm", 40, "an element"),
        instructions("add", 12, "an element"),
        Comparison(
            "cuda/bert_layer/launches", launches_of_a_layer, lambda: 14, "the budget", 1, "count"
        ),
        Comparison(
            "cuda/prefill/scratch", lambda: count("prefill"), lambda: 2048, "the budget", 1, "MiB"
        ),
    ]
