"""Decides which elements of a result are near enough to PyTorch's."""

from fnmatch import fnmatchcase

import torch
from torch.utils._pytree import tree_map

# Relative and absolute: those of torch.testing.assert_close.
TOLERANCES = {
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (1.6e-2, 1e-5),
    torch.float32: (1.3e-6, 1e-5),
    torch.float64: (1e-7, 1e-7),
}
DISTURBANCES = 8

# The operators that add up a line of terms for each element, and so round by the order of adding.
REDUCTIONS = """
    sum nansum mean nanmean cumsum trace var* std* *norm *norm_backward *softmax* logsumexp cdist*
    mm bmm mv dot addmm addbmm addmv baddbmm matmul linear bilinear einsum tensordot inner
    conv* scaled_dot_product_attention
""".split()  # noqa: SIM905


def is_reduction(name):
    stem = name.partition(".")[0].strip("_")
    return any(fnmatchcase(stem, glob) for glob in REDUCTIONS)


def close(ours, theirs, relative, absolute):
    return torch.isclose(ours.double(), theirs.double(), relative, absolute, equal_nan=True)


def widened(arguments, disturbance=0.0, generator=None):
    """In float64, with each number moved up or down by that share of itself."""

    def widen(value):
        if not isinstance(value, torch.Tensor):
            return torch.float64 if getattr(value, "is_floating_point", None) is True else value
        if not value.is_floating_point():
            return value
        if not disturbance:
            return value.double()
        signs = torch.randint(2, value.shape, generator=generator, dtype=torch.float64) * 2 - 1
        return value.double() * (1 + disturbance * signs)

    return tree_map(widen, arguments)


def acceptable(name, ours, theirs, arguments, compute):
    """A mask of the elements that pass. `compute` gives PyTorch's result for arguments, or None."""
    same = ours == theirs
    if not theirs.is_floating_point() or same.all():
        return same
    relative, absolute = TOLERANCES[theirs.dtype]
    same = close(ours, theirs, relative, absolute)
    if same.all():
        return same

    # Being nearer to the truth than PyTorch is no fault.
    exact = compute(widened(arguments))
    if exact is None or exact.shape != theirs.shape:
        return same
    same |= close(ours, exact, relative, absolute) | (ours == exact.to(ours.dtype))
    if same.all() or not is_reduction(name):
        return same

    # Terms may cancel, so a sum's error goes by its terms and not by itself. Moving the inputs by
    # the tolerance shows that for each element's own line, whatever the operator's dimensions are.
    adds_in = torch.promote_types(theirs.dtype, torch.float32)
    share, _ = TOLERANCES[adds_in]
    generator = torch.Generator().manual_seed(0)
    allowed = (theirs.double() - exact).abs().nan_to_num(0, 0, 0)
    for _ in range(DISTURBANCES):
        moved = compute(widened(arguments, share, generator))
        if moved is not None:
            allowed = allowed.maximum((moved - exact).abs().nan_to_num(0, 0, 0))
    return same | ((ours.double() - exact).abs() <= 2 * allowed)
