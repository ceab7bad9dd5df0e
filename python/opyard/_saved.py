"""Takes the tensors out of what a save_for_backward returns, and puts them back.

The runtime holds the tensors, so that it can tell if one is written to, and so that a saved output
does not keep its own history alive.
"""

import array
import copy
import gc
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from opyard._core import Tensor


@dataclass(frozen=True, slots=True)
class _Gap:
    index: int


@dataclass(frozen=True, slots=True)
class _Rest:
    nest: Any


def _map(nest: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(nest, dict):
        changed = copy.copy(nest)  # keeps a subclass, and a defaultdict's factory
        for key, value in nest.items():
            changed[key] = _map(value, change)
        return changed
    if isinstance(nest, list | tuple):
        items = [_map(item, change) for item in nest]
        return getattr(type(nest), "_make", type(nest))(items)
    return change(nest)


def _is_array(leaf: Any) -> bool:
    is_buffer = isinstance(leaf, bytearray | memoryview | array.array)
    return is_buffer or (hasattr(type(leaf), "__dlpack__") and hasattr(leaf, "shape"))


def _parts_of(value: Any) -> list[Any]:
    """What an object holds, but not the classes, modules and globals that it only belongs to."""
    if isinstance(value, type | types.ModuleType) or _is_array(value):
        return []
    if isinstance(value, types.FunctionType):
        return [value.__closure__, value.__defaults__, value.__kwdefaults__]
    return gc.get_referents(value)


def _arrays_within(leaf: Any) -> list[Any]:
    seen = {id(leaf): leaf}
    pending = [leaf]
    while pending:
        parts = {id(part): part for part in _parts_of(pending.pop()) if id(part) not in seen}
        seen.update(parts)
        pending += parts.values()
    return [each for each in seen.values() if _is_array(each)]


def split(nest: Any) -> tuple[list[Tensor], _Rest]:
    tensors: list[Tensor] = []

    def take(leaf: Any) -> Any:
        if isinstance(leaf, Tensor):
            tensors.append(leaf)
            return _Gap(len(tensors) - 1)
        if isinstance(leaf, memoryview):
            copied: Any = memoryview(leaf.tobytes())
            return copied.cast(leaf.format, leaf.shape)
        if _is_array(leaf):
            return copy.deepcopy(leaf)  # its owner may refill it, or it may be a view of a tensor
        if _arrays_within(leaf):
            raise TypeError(
                f"save_for_backward returned a tensor or an array inside a {type(leaf).__name__}, "
                "where a change to it would go unnoticed. Put them in tuples, lists and dicts."
            )
        return leaf

    return tensors, _Rest(_map(nest, take))


def join(values: Any, rest: _Rest | None) -> Any:
    """Without `rest`, a plugin saved the values, and they stay as they are."""
    if rest is None:
        return values
    return _map(rest.nest, lambda leaf: values[leaf.index] if isinstance(leaf, _Gap) else leaf)
