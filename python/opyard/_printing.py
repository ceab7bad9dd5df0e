"""repr() of a tensor."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from opyard import _core

_MOST_ELEMENTS = 1000  # of a larger tensor, only the edges are shown
_EDGE = 3
_LINE = 80
_START = "tensor("
_IMPLIED_DTYPES = (_core.float32, _core.int64, _core.bool)


def _formatter(values: Sequence[Any]) -> Callable[[Any], str]:
    """One notation for all values, so that they line up."""
    if not isinstance(values[0], float):
        return str
    sizes = [abs(value) for value in values if math.isfinite(value) and value != 0] or [1.0]
    if max(sizes) >= 1e8 or min(sizes) < 1e-4:
        return "{:.4e}".format
    return ("{:#.0f}" if all(size.is_integer() for size in sizes) else "{:.4f}").format


def _nest(cells: dict[tuple[int, ...], str], shown: list[list[int]], at: tuple[int, ...]) -> str:
    """-1 in `shown` stands for the indices that are left out."""
    if len(at) == len(shown):
        return cells[at]
    parts = ["..." if i < 0 else _nest(cells, shown, (*at, i)) for i in shown[len(at)]]
    indent = " " * (len(_START) + len(at) + 1)
    if len(at) + 1 < len(shown):
        return "[" + ("," + "\n" * (len(shown) - len(at) - 1) + indent).join(parts) + "]"
    count = max(1, (_LINE - len(indent)) // (len(parts[0]) + 2))
    lines = (", ".join(parts[i : i + count]) for i in range(0, len(parts), count))
    return "[" + f",\n{indent}".join(lines) + "]"


def _values(tensor: _core.Tensor, elements: Any) -> str:
    if tensor.numel() == 0:
        return "[]"
    is_cut = tensor.numel() > _MOST_ELEMENTS
    shown = [
        [*range(_EDGE), -1, *range(size - _EDGE, size)]
        if is_cut and size > 2 * _EDGE
        else list(range(size))
        for size in tensor.shape
    ]
    values = {at: elements[at] for at in itertools.product(*shown) if -1 not in at}
    write = _formatter(list(values.values()))
    width = max(len(write(value)) for value in values.values())
    return _nest({at: write(value).rjust(width) for at, value in values.items()}, shown, ())


def show(tensor: _core.Tensor, elements_of: Callable[[_core.Tensor], memoryview]) -> str:
    try:
        values = _values(tensor, elements_of(tensor))
    except (BufferError, RuntimeError, ValueError):
        values = "..."  # it has no data, or none that Python can read
    parts = [values]
    is_vague = "..." in values or values == "[]"
    if is_vague:
        parts.append(f"shape={tensor.shape}")
    if tensor.dtype not in _IMPLIED_DTYPES or values in ("...", "[]"):
        parts.append(f"dtype={tensor.dtype.name}")
    if tensor.device.type != "cpu" or tensor.is_fake:
        parts.append(f"device='{tensor.device}'")
    if tensor.is_fake:
        parts.append("fake=True")
    if tensor.requires_grad:
        op = _core.made_by(tensor)
        parts.append("requires_grad=True" if op is None else f"made_by={op}")
    return _START + ", ".join(parts) + ")"
