"""Which of a graph's nodes opyard can run."""

import operator
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import free_symbols
from torch.utils._pytree import tree_leaves

from opyard.torch._compile.archive import can_write
from opyard.torch._compile.sizes import hint_of, value_of
from opyard.torch._compile.target import Target
from opyard.torch._support import CPU, DTYPES, counterpart

aten: Any = torch.ops.aten
ATTENTION = aten.scaled_dot_product_attention.default
_UNDECLARED_VIEWS = (aten._unsafe_view.default, aten.unsafe_split.Tensor)
# Their answers depend on strides, and inside a program opyard chooses those.
_READING_STRIDES = (aten.as_strided.default, aten.as_strided_scatter.default, aten.view.dtype)


def is_item(node: fx.Node) -> bool:
    """Whether it picks one of another node's results."""
    return node.target is operator.getitem


def producer_of(node: fx.Node) -> fx.Node:
    return node.all_input_nodes[0] if is_item(node) else node


def is_view(node: fx.Node) -> bool:
    op = producer_of(node).target
    return isinstance(op, torch._ops.OpOverload) and (op.is_view or op in _UNDECLARED_VIEWS)


def is_random(node: fx.Node) -> bool:
    tags = getattr(node.target, "tags", ())
    return torch.Tag.nondeterministic_seeded in tags and node.target != ATTENTION


def has_effect(node: fx.Node) -> bool:
    """A subgraph or a custom operator may draw random numbers without saying so."""
    is_foreign = getattr(node.target, "namespace", "aten") not in ("aten", "prims")
    return is_foreign or is_random(node) or (node.op == "call_function" and node.is_impure())


def tensors_of(node: fx.Node) -> list[torch.Tensor]:
    return [each for each in tree_leaves(value_of(node)) if isinstance(each, torch.Tensor)]


def dim_order(tensor: torch.Tensor) -> list[int] | None:
    """From the outermost dimension to the innermost, or None if the elements have gaps."""
    sizes, strides = [*map(hint_of, tensor.shape)], [*map(hint_of, tensor.stride())]
    if 0 in sizes:
        return list(range(len(sizes)))
    wide = [dim for dim, size in enumerate(sizes) if size != 1]
    order = sorted(wide, key=lambda dim: -strides[dim])
    dense = 1
    for dim in reversed(order):
        if strides[dim] != dense:
            return None
        dense *= sizes[dim]
    places = iter(order)
    return [dim if size == 1 else next(places) for dim, size in enumerate(sizes)]


class Support:
    def __init__(self, target: Target, symbols: dict[Any, fx.Node]) -> None:
        self._target = target
        self._symbols = symbols
        self._has: dict[Any, bool] = {}

    def __call__(self, node: fx.Node) -> bool:
        """Random operators stay with PyTorch, so that a seed gives what it gives in eager mode."""
        op = node.target
        if not isinstance(op, torch._ops.OpOverload) or op in _READING_STRIDES or is_random(node):
            return False
        if op not in self._has:
            self._has[op] = counterpart(self._target.runtime._session, op) is not None
        results = tensors_of(node)
        return (
            self._has[op]
            and not op._schema.is_mutable
            and bool(results)
            and len(results) == sum(each is not None for each in tree_leaves(value_of(node)))
            and all(self._can_hold(each) and each.device == self._target.home for each in results)
            and all(map(self._can_take, node.all_input_nodes))
            and (is_view(node) or all(map(self._is_new_memory, results)))
            and can_write(node)
        )

    def _knows_sizes(self, value: Any) -> bool:
        return bool(free_symbols(value) <= self._symbols.keys())

    def _can_hold(self, tensor: torch.Tensor) -> bool:
        is_plain = tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_neg())
        return is_plain and tensor.dtype in DTYPES and self._knows_sizes(tensor)

    def _can_take(self, node: fx.Node) -> bool:
        value = value_of(node)
        if not isinstance(value, torch.Tensor):
            is_number = isinstance(value, int | float | torch.SymInt | torch.SymFloat)
            return is_number and not isinstance(value, bool) and self._knows_sizes(value)
        is_near = value.device == self._target.home or (value.device == CPU and value.dim() == 0)
        return is_near and self._can_hold(value)

    @staticmethod
    def _is_new_memory(tensor: torch.Tensor) -> bool:
        return hint_of(tensor.storage_offset()) == 0 and dim_order(tensor) is not None
