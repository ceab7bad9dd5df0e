"""Tensors from other libraries' arrays and from Python's lists."""

from __future__ import annotations

from opyard import _core
from opyard._autograd import no_grad, refuse_to_cut_off
from opyard._core import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from opyard._runtime import Runtime

_MOST_DIMENSIONS = 64
_INTEGER_CODES = {"uint8": "B", "int8": "b", "int16": "h", "int32": "i", "int64": "q"}


def _served_by(runtime: Runtime | None, tensor: Tensor) -> Tensor:
    return tensor if runtime is None else _core.in_session(runtime._session, tensor)


def _imported(array: object, may_copy: bool, runtime: Runtime | None, device: object) -> Tensor:
    session = None if runtime is None else runtime._session
    return _served_by(runtime, _core.from_array(array, may_copy, session, device))


def from_dlpack(
    array: object, /, *, device: _core.device | str | None = None, runtime: Runtime | None = None
) -> Tensor:
    """A tensor over the memory of anything that has __dlpack__ or the buffer protocol.

    `device` says where the array is, if DLPack's number for it does not tell.
    """
    shared = _imported(array, False, runtime, device)
    if device not in (None, "auto") and shared.device != _core.device(str(device)):
        raise BufferError(f"the array is on {shared.device}, not on {device}. Call .to() instead.")
    return shared


def _in_python(item: Any) -> Any:
    """An array or an array's scalar, as lists and numbers."""
    if not hasattr(item, "tolist"):
        return item
    if isinstance(item, Tensor):
        refuse_to_cut_off(item, "opyard.tensor()")
    elif hasattr(item, "filled") or getattr(getattr(item, "dtype", None), "kind", "") in ("m", "M"):
        item = _core.from_array(item, True)  # which says why a mask or a time will not do
    return item.tolist()


def _flatten(data: Any) -> tuple[list[int], list[Any]]:
    shape: list[int] = []
    items = [data]
    while any(isinstance(item, list | tuple | range) for item in items):
        sizes = {len(item) if isinstance(item, list | tuple | range) else None for item in items}
        size = sizes.pop()
        if sizes or size is None:
            raise ValueError(f"the lists are ragged: they differ in dimension {len(shape)}.")
        if len(shape) == _MOST_DIMENSIONS:
            raise ValueError(f"a tensor has at most {_MOST_DIMENSIONS} dimensions.")
        shape.append(size)
        items = [_in_python(inner) for item in items for inner in item]
    return shape, items


def _natural_dtype(numbers: list[Any]) -> _core.dtype:
    """The one that PyTorch would choose."""
    kinds = set(map(type, numbers))
    if kinds == {bool}:
        return _core.bool
    is_whole = kinds and all(hasattr(kind, "__index__") for kind in kinds)
    return _core.int64 if is_whole else _core.float32


def _from_numbers(numbers: list[Any], dtype: object) -> Tensor:
    """In a dtype that holds exactly what `dtype` will."""
    from array import array

    name = str(getattr(dtype, "__name__", dtype)).rpartition(".")[2]
    if name in _INTEGER_CODES:
        whole = [int(each) if isinstance(each, float) else each for each in numbers]
        try:
            return from_dlpack(array(_INTEGER_CODES[name], whole))
        except OverflowError:
            raise OverflowError(f"{min(whole)} to {max(whole)} does not fit in {name}.") from None
    return from_dlpack(array("d", numbers))


def tensor(
    data: object,
    dtype: _core.dtype | None = None,
    *,
    device: _core.device | str | None = None,
    requires_grad: bool = False,
    runtime: Runtime | None = None,
) -> Tensor:
    """A new contiguous tensor with a copy of a number, of nested lists, or of any array."""
    if isinstance(data, int | float | list | tuple | range) and not hasattr(data, "dtype"):
        shape, numbers = _flatten(data)
        natural = _natural_dtype(numbers)
        flat = _from_numbers(numbers, natural if dtype is None else dtype)
        source = _served_by(runtime, flat).view(shape)
    else:
        source = _imported(data, True, runtime, None)
        refuse_to_cut_off(source, "opyard.tensor()")
        natural = source.dtype
    with no_grad():
        result: Tensor = source._ops.aten._to_copy.default(
            source,
            dtype=natural if dtype is None else dtype,
            device=device,
            memory_format=_core.contiguous_format,
        )
    return result.requires_grad_() if requires_grad else result
