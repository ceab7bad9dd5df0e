"""Runs a call in PyTorch and in opyard, on cpu and on meta, and says how they differ."""

import copy

import pytest
import torch
from binding import CPU, META, Number, OpyardError

# The errors that bad arguments may give: OY_INVALID_ARGUMENT, OY_TYPE_MISMATCH, OY_OUT_OF_RANGE
# and OY_LIMIT_EXCEEDED.
REFUSALS = (1, 2, 3, 7)
TOLERANCES = {
    torch.float16: 2e-3,
    torch.bfloat16: 1.6e-2,
    torch.float32: 2e-6,
    torch.float64: 1e-14,
}


def torch_operator(name):
    base, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, base), overload or "default")


def describe(value):
    if isinstance(value, list):
        return f"[{', '.join(map(describe, value))}]"
    if not isinstance(value, torch.Tensor):
        return repr(value)
    return f"{value.dtype}{list(value.shape)}/{list(value.stride())}+{value.storage_offset()}"


def describe_call(name, args, kwargs):
    shown = [*map(describe, args), *(f"{key}={kwargs[key]}" for key in kwargs)]
    return f"{name}({', '.join(shown)})"


def shares_storage(a, b):
    return isinstance(b, torch.Tensor) and a.untyped_storage() is b.untyped_storage()


def whole_storage(tensor):
    return torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage())


def value_difference(ours, theirs, slack):
    tolerance = TOLERANCES.get(theirs.dtype, 0) * slack
    if tolerance == 0 and not theirs.is_floating_point():
        same = ours == theirs
    else:
        ours, theirs = ours.double(), theirs.double()
        same = torch.isclose(ours, theirs, rtol=tolerance, atol=tolerance, equal_nan=True)
    if same.all():
        return None
    return f"values {ours[~same][:4].tolist()}, not {theirs[~same][:4].tolist()}"


class Comparison:
    def __init__(self, runtime):
        self.runtime = runtime
        self.differences = []
        self.calls = 0

    def __call__(self, name, *args, slack=1, values=True, meta=True, **kwargs):
        """`slack` scales the tolerance; `meta` is false where the outcome depends on the data."""
        self.calls += 1
        plain = [each.value if isinstance(each, Number) else each for each in args]
        operator = torch_operator(name)
        if operator._schema.is_mutable:
            plain = copy.deepcopy(plain)
        try:
            theirs = operator(*plain, **kwargs)
        except (RuntimeError, IndexError, ValueError) as error:
            theirs = error
        for device in (CPU, META) if meta else (CPU,):
            try:
                ours = self.runtime.call(name, args, kwargs, device)
            except OpyardError as error:
                ours = error
            difference = self._difference(ours, theirs, plain[0], device, slack if values else None)
            if difference:
                place = "cpu" if device == CPU else "meta"
                self.differences.append(
                    f"{describe_call(name, args, kwargs)} on {place}: {difference}"
                )
                return

    def gradients(self, name, *args, weights=None, slack=4, **kwargs):
        """Compares the gradient of each floating-point tensor, from `weights` or random ones."""
        self.calls += 1
        leaves = []

        def as_leaf(value):
            if isinstance(value, list):
                return [as_leaf(each) for each in value]
            if isinstance(value, torch.Tensor) and value.is_floating_point():
                leaves.append(value := value.detach().requires_grad_())
            return value

        args = as_leaf(list(args))
        plain = [each.value if isinstance(each, Number) else each for each in args]
        operator = torch_operator(name)
        if operator._schema.is_mutable:
            plain[0] = plain[0].clone()
        output = operator(*plain, **kwargs)
        if weights is None:
            weights = torch.randn(output.shape)
        weights = weights.to(output.dtype)
        expected = torch.autograd.grad(output, leaves, weights)
        found = self.runtime.gradients(name, args, kwargs, weights)
        for index, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
            if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
                difference = f"{describe(ours)}, not {describe(theirs)}"
            else:
                difference = value_difference(ours, theirs, slack)
            if difference:
                call = describe_call(name, args, kwargs)
                self.differences.append(f"gradient {index} of {call}: {difference}")

    def report(self):
        assert self.calls > 0
        if self.differences:
            head = f"{len(self.differences)} of {self.calls} calls differ from PyTorch:"
            pytest.fail("\n".join([head, *self.differences[:40]]), pytrace=False)

    @staticmethod
    def _difference(ours, theirs, first, device, slack):
        if isinstance(ours, OpyardError):
            agrees = isinstance(theirs, Exception) and ours.code in REFUSALS
            return None if agrees else f"error {ours.code}: {ours}"
        if isinstance(theirs, Exception):
            return f"no error, but PyTorch says: {str(theirs).splitlines()[0]}"
        if not isinstance(theirs, torch.Tensor):
            return None if repr(ours) == repr(theirs) else f"{ours!r}, not {theirs!r}"
        if describe(ours.tensor) != describe(theirs):
            return f"{describe(ours.tensor)}, not {describe(theirs)}"
        if ours.tensor.is_meta != (device == META):
            return f"the result is on {ours.tensor.device}"
        if ours.is_alias != shares_storage(theirs, first):
            return "an alias" if ours.is_alias else "not an alias"
        if device == META or slack is None:
            return None
        if ours.is_alias:  # nothing beside the view may have changed either
            return value_difference(whole_storage(ours.tensor), whole_storage(theirs), slack)
        return value_difference(ours.tensor, theirs, slack)
