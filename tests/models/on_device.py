"""Moves models to a plugin's device inside PyTorch, and compares them with the CPU's.

They are those of check.py, ResNet-18, and SmolLM2-135M, which generates text. The package is that
of $OPYARD_BUILD_DIR, or build/release.
"""

import argparse
import copy
import importlib
import sys
import warnings

import architectures
import layers
import torch
import transformers
from cases import Case, TensorsOnly
from check import OPYARD, relative_error
from published import photograph
from with_openvino import NEW_TOKENS, SMOLLM2

sys.path.insert(0, str(OPYARD.parents[1] / "site"))
opyard = importlib.import_module("opyard")

MANIFEST = "[plugins.aten]\n[plugins.cpu]\n[plugins.meta]\n[plugins.{}]\ncpu_fallback = 'allow'\n"
PATHS = {"npu": "path = '../examples/libnpu.so'", "opencl": ""}


def resnet18():
    sizes = {"depths": [2, 2, 2, 2], "hidden_sizes": [64, 128, 256, 512], "num_labels": 1000}
    config = transformers.ResNetConfig(layer_type="basic", **sizes)
    return transformers.ResNetForImageClassification(config)


def report(name, error, is_right):
    print(f"{'ok' if is_right else 'FAILED':8}{name:32} error {error:.1e}", flush=True)
    return is_right


def check_outputs(case, device):
    torch.manual_seed(0)
    model, inputs = TensorsOnly(case.make_model()).eval(), case.make_inputs()
    with device:  # some models make tensors without saying where
        found = copy.deepcopy(model).to(device)({k: v.to(device) for k, v in inputs.items()})
    pairs = zip(found, model(inputs), strict=True)
    error = max(relative_error(ours.cpu(), theirs) for ours, theirs in pairs)
    return report(case.name, error, error <= case.tolerance)


def check_generation(device):
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM2)
    prompt = tokenizer("The lighthouse keeper climbed", return_tensors="pt")
    options = {"max_new_tokens": NEW_TOKENS, "return_dict_in_generate": True, "output_logits": True}
    expected = model.generate(**prompt, **options)
    found = model.to(device).generate(**prompt.to(device), **options)
    error = relative_error(torch.stack(found.logits).cpu(), torch.stack(expected.logits))
    is_same = found.sequences.tolist() == expected.sequences.tolist()
    return report("smollm2.generate", error, is_same and error < 1e-3)


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=PATHS)
    name = parser.parse_args().device
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    runtime = opyard.Runtime(OPYARD, text=MANIFEST.format(name) + PATHS[name])
    device = opyard.torch.register_device(name, runtime)
    cases = [Case("resnet18", resnet18, photograph), *layers.cases(), *architectures.cases()]
    cases = [case for case in cases if case.name != "layers.autocast"]  # which names the CPU
    verdicts = [*(check_outputs(case, device) for case in cases), check_generation(device)]
    print(f"{len(verdicts)} models on {name}: {verdicts.count(False)} failed")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
