"""Symbolic sizes, which Python computes from a graph's inputs before any part runs."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import free_symbols
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

aten: Any = torch.ops.aten
_READERS = (aten.sym_size.int, aten.sym_stride.int, aten.sym_numel.default)


def value_of(node: fx.Node) -> Any:
    return node.meta.get("val")


def hint_of(size: Any) -> int:
    """The size in the call that is being compiled."""
    return int(size if isinstance(size, int) else size.node.hint)


def _readings(node: fx.Node) -> Iterator[tuple[Any, Any, tuple[Any, ...]]]:
    """Each size that can be read off an input, with the operator and arguments that do so."""
    value = value_of(node)
    if isinstance(value, torch.Tensor) and value.layout == torch.strided:
        for dim, (size, stride) in enumerate(zip(value.shape, value.stride(), strict=True)):
            yield size, aten.sym_size.int, (node, dim)
            yield stride, aten.sym_stride.int, (node, dim)


def find_symbols(graph: fx.Graph) -> dict[Any, fx.Node]:
    """A node for each symbol that the inputs determine."""
    inputs = graph.find_nodes(op="placeholder")
    sources: dict[Any, fx.Node] = {}

    def is_new(size: Any) -> bool:
        is_symbol = isinstance(size, torch.SymInt) and size.node.expr.is_Symbol
        return is_symbol and size.node.hint is not None and size.node.expr not in sources

    for node in inputs:
        if is_new(value_of(node)):
            sources[value_of(node).node.expr] = node
    for node in inputs:
        for size, reader, arguments in _readings(node):
            if is_new(size):
                with graph.inserting_after(inputs[-1]):
                    sources[size.node.expr] = graph.call_function(reader, arguments)
                sources[size.node.expr].meta["val"] = size
    return sources


def derive_from_inputs(graph: fx.Graph, sources: dict[Any, fx.Node]) -> None:
    """A size that is read off an intermediate tensor would make a part end there."""
    tracer = fx.proxy.GraphAppendingTracer(graph)
    proxies = {symbol: fx.Proxy(node, tracer) for symbol, node in sources.items()}
    for node in list(graph.nodes):
        if node.target not in _READERS or node.args[0].op == "placeholder":
            continue
        size = value_of(node)
        if not free_symbols(size) <= sources.keys():
            continue
        if not free_symbols(size):
            node.target, node.args = int, (hint_of(size),)
            continue
        with graph.inserting_before(node):
            derived = sympy_interp(PythonReferenceAnalysis, proxies, size.node.expr).node
        derived.meta.setdefault("val", size)
        node.replace_all_uses_with(derived)
        graph.erase_node(node)
