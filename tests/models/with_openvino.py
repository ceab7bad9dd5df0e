"""Runs the models that check.py has exported through the openvino plugin, and a language model.

The outputs must be PyTorch's, and no part may fall back to kernels.
"""

import json
import sys
import tempfile
import warnings
from pathlib import Path

import architectures
import layers
import published
import torch
import transformers
from check import OPYARD, ROOT, MismatchError, check_values, relative_error
from safetensors.torch import load_file
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

MANIFEST = """
[plugins.aten]
[plugins.cpu]
[plugins.meta]
[plugins.openvino]
cpu_fallback = "deny"
"""
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
NEW_TOKENS = 20
CACHE_LENGTH = 64


def check_exports(manifest):
    failures = whole = 0
    cases = [*layers.cases(), *architectures.cases(), *published.cases()]
    for case in cases:
        for form in ("plain", "core"):
            program = ROOT / "build/models" / case.name / f"{form}.pt2"
            expected = load_file(program.with_name("expected.safetensors"))
            options = ["--manifest", manifest, "--format", "json"]
            try:
                error, printed = check_values(program, expected, case.tolerance, options)
                parts = len(json.loads(printed).get("partitions", []))
                whole += parts == 1
                print(f"ok      {case.name:32} {form:5}  error {error:.1e}, {parts} parts")
            except MismatchError as mismatch:
                failures += 1
                print(f"FAILED  {case.name:32} {form:5}  {mismatch}", flush=True)
    print(f"{2 * len(cases)} programs: {failures} failed, {whole} have one part")
    return failures


def export_decoder(model, path):
    model.generation_config = transformers.GenerationConfig(
        use_cache=True,
        cache_implementation="static",
        max_length=CACHE_LENGTH,
        cache_config={"batch_size": 1, "max_cache_len": CACHE_LENGTH},
    )
    example = {"input_ids": torch.tensor([[1]]), "cache_position": torch.tensor([0])}
    wrapped = TorchExportableModuleWithStaticCache(model)
    torch.export.save(torch.export.export(wrapped, (), example), path)


@torch.no_grad()
def check_generation(manifest):
    """Feeds one token at a time, while PyTorch reads the whole text anew without a cache."""
    sys.path.insert(0, str(OPYARD.parents[1] / "site"))
    import opyard

    model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM2)
    tokens = tokenizer("The lighthouse keeper climbed").input_ids
    prompt_length = len(tokens)
    program = manifest.with_name("decoder.pt2")
    export_decoder(model, program)
    decoder = opyard.load(program, runtime=opyard.Runtime(manifest))
    steps = []
    for place in range(prompt_length + NEW_TOKENS - 1):
        ids, position = torch.tensor([[tokens[place]]]), torch.tensor([place])
        steps.append(torch.from_dlpack(decoder(input_ids=ids, cache_position=position))[0, 0])
        if place == len(tokens) - 1:
            tokens.append(int(steps[-1].argmax()))
    expected = model(torch.tensor([tokens[:-1]]), use_cache=False).logits[0]
    error = relative_error(torch.stack(steps), expected)
    is_right = expected.argmax(1).tolist()[prompt_length - 1 :] == tokens[prompt_length:]
    verdict = "ok" if is_right and error < 1e-3 else "FAILED"
    print(f"{verdict:8}{SMOLLM2}  error {error:.1e}: {tokenizer.decode(tokens)!r}")
    return verdict != "ok"


def main():
    warnings.simplefilter("ignore")
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as folder:
        manifest = Path(folder) / "openvino.toml"
        manifest.write_text(MANIFEST)
        return 1 if check_exports(manifest) + check_generation(manifest) else 0


if __name__ == "__main__":
    sys.exit(main())
