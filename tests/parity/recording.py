"""Runs the samples of PyTorch's operator database, and catches the aten calls that they make."""

import contextlib
import copy
import functools
import json
import warnings

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

IMPLICIT = torch._C.DispatchKey.CompositeImplicitAutograd
BACKWARD_DTYPES = (torch.float32, torch.float64, torch.bfloat16)


@functools.cache
def name_of(operator):
    return operator.name().removeprefix("aten::")


@functools.cache
def database():
    from torch.testing._internal.common_methods_invocations import op_db

    return {entry.full_name: entry for entry in op_db}


@functools.cache
def is_composite(operator):
    return torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), IMPLICIT)


class Recorder(TorchDispatchMode):
    """Shows `visit` each call before it runs: those of composites, and then those inside them."""

    def __init__(self, visit):
        super().__init__()
        self.visit = visit
        self.depth = 0

    def __torch_dispatch__(self, operator, _types, args=(), kwargs=None):
        kwargs = kwargs or {}
        self.visit(operator, args, kwargs, self.depth)
        if not is_composite(operator):
            return operator(*args, **kwargs)
        self.depth += 1
        try:
            with self:
                return operator._op_dk(IMPLICIT, *args, **kwargs)
        finally:
            self.depth -= 1


def attempt(function, sample, recorder, **more):
    """The recorder has seen whatever PyTorch refuses, so its errors need no more attention."""
    with contextlib.suppress(Exception), recorder:
        return function(sample.input, *sample.args, **(sample.kwargs | more))
    return None


def run_variants(entry, sample, recorder):
    # Only here do composites reach a dispatch mode whole.
    with torch.inference_mode():
        result = attempt(entry.op, sample, recorder)
        if entry.supports_out and isinstance(result, torch.Tensor):
            attempt(entry.op, sample, recorder, out=torch.empty(0, dtype=result.dtype))
        if entry.inplace_variant and isinstance(sample.input, torch.Tensor):
            written = copy.copy(sample)
            written.input = sample.input.clone()
            attempt(entry.inplace_variant, written, recorder)


def run_backward(entry, sample, recorder):
    def as_leaf(tensor):
        return tensor.detach().requires_grad_(tensor.is_floating_point())

    with contextlib.suppress(Exception):
        first, args = tree_map_only(torch.Tensor, as_leaf, (sample.input, sample.args))
        results = tree_leaves(entry.op(first, *args, **sample.kwargs))
        outputs = [each for each in results if getattr(each, "requires_grad", False)]
        weights = [torch.randn_like(each) for each in outputs]
        with recorder:
            torch.autograd.backward(outputs, weights)


def listed(make):
    """Some generators give up on a dtype that their operator does not take."""
    samples = []
    with contextlib.suppress(Exception):
        samples.extend(make())
    return samples


def run_entry(entry, dtypes, visit, *, backward, most=None):
    recorder = Recorder(visit)
    warnings.simplefilter("ignore")
    for dtype in dtypes:
        torch.manual_seed(0)
        for sample in listed(lambda dtype=dtype: entry.sample_inputs("cpu", dtype))[:most]:
            run_variants(entry, sample, recorder)
            if backward and entry.supports_autograd and dtype in BACKWARD_DTYPES:
                run_backward(entry, sample, recorder)
    if entry.error_inputs_func and most is None:
        for error in listed(lambda: entry.error_inputs("cpu")):
            with torch.inference_mode():
                attempt(entry.op, error.sample_input, recorder)


def calls_by_entry(cache_file):
    """For each entry, the operators that its samples reach, and how deep inside composites."""
    if cache_file.exists():
        return json.loads(cache_file.read_text())
    index = {}
    for entry_name, entry in database().items():
        depths = index[entry_name] = {}

        def note(operator, _args, _kwargs, depth, depths=depths):
            name = name_of(operator)
            depths[name] = min(depth, depths.get(name, depth))

        dtype = next(
            (
                each
                for each in (torch.float32, torch.int64)
                if each in entry.supported_dtypes("cpu")
            ),
            None,
        )
        run_entry(entry, [dtype] if dtype else [], note, backward=True, most=40)
    cache_file.parent.mkdir(parents=True, exist_ok=True)
    cache_file.write_text(json.dumps(index))
    return index
