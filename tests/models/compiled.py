"""Runs the models of check.py through torch.compile(backend="opyard"), beside eager PyTorch.

The package is that of $OPYARD_BUILD_DIR, or build/release, and the manifest is $OPYARD_MANIFEST.
"""

import argparse
import collections
import copy
import importlib
import sys
import warnings
from fnmatch import fnmatchcase

import architectures
import layers
import published
import torch
import transformers
from cases import TensorsOnly
from check import OPYARD, MismatchError, relative_error

sys.path.insert(0, str(OPYARD.parents[1] / "site"))
opyard = importlib.import_module("opyard")
importlib.import_module("opyard.torch")


def outputs_of(run, model, inputs, trains):
    """The outputs, and the gradient of each weight."""
    torch.manual_seed(1)
    with torch.set_grad_enabled(trains):
        outputs = run({name: each.clone() for name, each in inputs.items()})
    ends = [each for each in outputs if each.requires_grad]
    if not ends:
        return outputs, []
    noise = torch.Generator().manual_seed(2)
    weights = [each for each in model.parameters() if each.requires_grad]
    slopes = [torch.randn(end.shape, generator=noise).to(end) for end in ends]
    return outputs, torch.autograd.grad(ends, weights, slopes, materialize_grads=True)


def gradient_errors(found, expected):
    """With a floor, since some gradients are nothing but rounding, as that of a key's bias."""
    floor = 0.01 * max((each.norm() for each in expected), default=0)
    pairs = zip(found, expected, strict=True)
    return [float((ours - theirs).norm() / (theirs.norm() + floor)) for ours, theirs in pairs]


def is_rounding(model, inputs, ours, theirs):
    """Rounding can flip a ReLU, which puts eager PyTorch as far from the gradients in float64."""
    wide = copy.deepcopy(model).double()
    inputs = {k: v.double() if v.is_floating_point() else v for k, v in inputs.items()}
    exact = outputs_of(wide, wide, inputs, trains=True)[1]
    allowed = 4 * max(gradient_errors(theirs, exact))
    return all(error <= allowed for error in gradient_errors(ours, exact))


def largest_error(case, options):
    torch.manual_seed(0)
    with torch.no_grad():
        model = TensorsOnly(case.make_model()).eval()
    settings = {"device": options.device, "freeze": options.freeze}
    compiled = torch.compile(model, backend="opyard", options=settings, dynamic=options.dynamic)
    errors = [0.0]
    for make_inputs in filter(None, (case.make_inputs, case.make_other_inputs)):
        inputs = make_inputs()
        expected, their_gradients = outputs_of(model, model, inputs, options.train)
        found, our_gradients = outputs_of(compiled, model, inputs, options.train)
        off = gradient_errors(our_gradients, their_gradients)
        is_close = all(error <= case.tolerance for error in off)
        if is_close or not is_rounding(model, inputs, our_gradients, their_gradients):
            errors += off
        for ours, theirs in zip(found, expected, strict=True):
            if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
                raise MismatchError(f"an output is {ours.dtype} {list(ours.shape)}")
            errors.append(relative_error(ours.detach(), theirs.detach()))
    if not all(error <= case.tolerance for error in errors):
        raise MismatchError(f"off by {max(errors):.1e}, over {case.tolerance:.0e}")
    return max(errors)


def check(case, options):
    torch._dynamo.reset()
    earlier = {id(graph): graph for graph in opyard.torch.compiled_graphs()}
    try:
        error = largest_error(case, options)
        graphs = [each for each in opyard.torch.compiled_graphs() if id(each) not in earlier]
        # Dynamo gives no backend a recurrent layer.
        if not any(graph.parts for graph in graphs) and case.name != "layers.recurrent":
            raise MismatchError("opyard ran none of it")
    except Exception as failure:
        print(f"FAILED  {case.name:32} {type(failure).__name__}: {failure}", flush=True)
        return False
    left = sum(
        (collections.Counter(each.left_to_pytorch) for each in graphs), collections.Counter()
    )
    parts = sum(graph.parts for graph in graphs)
    summary = f"error {error:.1e}, {parts} parts in {len(graphs)} graphs"
    print(f"ok      {case.name:32} {summary}  {' '.join(left)}".rstrip(), flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"], help="globs such as 'llama.*'; or all")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--freeze", action="store_true")
    parser.add_argument("--dynamic", action="store_true", default=None)
    parser.add_argument("--train", action="store_true", help="compare the gradients too")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    warnings.filterwarnings("error", "PyTorch runs a part", opyard.OpyardWarning)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    cases = [*layers.cases(), *architectures.cases(), *published.cases()]
    chosen = [case for case in cases if any(fnmatchcase(case.name, n) for n in options.names)]
    failures = sum(not check(case, options) for case in chosen)
    print(f"{len(chosen)} models through torch.compile: {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
