"""Where opyard differs from PyTorch on purpose, or where PyTorch's result is not defined."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase

import torch
from closeness import TOLERANCES, close


@dataclass(frozen=True)
class Known:
    operators: str  # globs, with spaces between them
    aspect: str  # as in judging.Difference
    reason: str
    applies: Callable = lambda call, difference: True  # call["name"] is an argument

    def covers(self, call, difference):
        is_named = any(fnmatchcase(call.name, glob) for glob in self.operators.split())
        return is_named and difference.aspect == self.aspect and self.applies(call, difference)


def is_wrong_dtype_of_empty(call, difference):
    is_empty = any(getattr(each, "numel", lambda: 1)() == 0 for each in call.args)
    return is_empty and "but this operator needs" in difference.text


def is_rounded_once(call, difference):
    """Whether a 16-bit linspace is the exact one between its rounded ends."""
    dtype = difference.ours.dtype
    if dtype not in (torch.float16, torch.bfloat16):
        return False
    start, end = (torch.as_tensor(call[name]).to(dtype).item() for name in ("start", "end"))
    exact = torch.linspace(start, end, call["steps"], dtype=torch.float64)
    return bool(close(difference.ours, exact, *TOLERANCES[dtype]).all())


KNOWN = [
    Known(
        "*",
        "error",
        "A dtype that an operator does not take is an error for empty tensors too.",
        is_wrong_dtype_of_empty,
    ),
    # Pointwise.
    Known(
        "cumsum_ cumprod_",
        "error",
        "A running total of bools cannot be written to them, even if there is only one.",
        lambda call, difference: "cannot hold as bool" in difference.text,
    ),
    Known(
        "cat.out gather.out masked_select.out take.out",
        "accepted",
        "`out` may be one of the inputs: the result is complete before it is written.",
        lambda call, difference: "the input tensor and the written-to tensor" in difference.text,
    ),
    # Reductions, normalisation and matrices.
    Known(
        "sort sort.values argsort",
        "values",
        "Every sort is stable. PyTorch's order of equal elements in a long vector is arbitrary.",
        lambda call, difference: call["self"].dim() == 1 and len(call["self"]) >= 8000,
    ),
    Known(
        "tensordot",
        "error",
        "A product of bools is an error. PyTorch lets it pass if the result is one element.",
        lambda call, difference: "the dtype is bool" in difference.text,
    ),
    Known(
        "linalg_norm linalg_norm.out",
        "unsupported",
        "A matrix norm of order 2 or -2 needs singular values.",
        lambda call, difference: call["ord"] in (2, -2) and "for a matrix" in difference.text,
    ),
    # Views, indexing and factories.
    Known(
        "linspace linspace.*",
        "values",
        "16-bit arithmetic is rounded once. PyTorch rounds the step, the product and the sum.",
        is_rounded_once,
    ),
    Known(
        "embedding_bag embedding_bag.*",
        "shape",
        "The bookkeeping results are those of _embedding_bag even if no gradient is needed.",
        lambda call, difference: difference.result in (2, 3) and call["include_last_offset"],
    ),
]
