"""Rewrites nodes of AOTAutograd's graph into the forms that opyard and its delegates take."""

from typing import Any

import torch
from torch import fx

from opyard.torch._arguments import by_name
from opyard.torch._compile.nodes import ATTENTION
from opyard.torch._compile.sizes import hint_of, value_of

aten: Any = torch.ops.aten
_CPU_ATTENTION = aten._scaled_dot_product_flash_attention_for_cpu.default


def _generalise_attention(graph: fx.Graph) -> None:
    """PyTorch has chosen its own CPU kernel, whose second result only a backward needs."""
    for node in graph.find_nodes(op="call_function", target=_CPU_ATTENTION):
        arguments = by_name(node.target, node.args, node.kwargs)
        if arguments.get("dropout_p") or any(item.args[1] and item.users for item in node.users):
            continue
        heads = [hint_of(value_of(arguments[name]).shape[1]) for name in ("query", "key")]
        node.target, node.args = ATTENTION, ()
        node.kwargs = arguments | {"enable_gqa": heads[0] != heads[1]}
        node.meta["val"] = value_of(node)[0]
        for item in list(node.users):
            item.replace_all_uses_with(node)
            graph.erase_node(item)


def _use_aten_for_casts(graph: fx.Graph) -> None:
    cast = torch.ops.prims.convert_element_type.default
    for node in graph.find_nodes(op="call_function", target=cast):
        tensor, dtype = by_name(cast, node.args, node.kwargs).values()
        node.target, node.args, node.kwargs = aten._to_copy.default, (tensor,), {"dtype": dtype}


def _drop_empty_starts(graph: fx.Graph) -> None:
    """A growing cache starts as `torch.tensor([])`, which `cat` ignores but a delegate may not."""
    for node in graph.find_nodes(op="call_function", target=aten.cat.default):
        pieces: Any = node.args[0]
        kept = [piece for piece in pieces if [*map(str, value_of(piece).shape)] != ["0"]]
        if kept and all(value_of(piece).dtype == value_of(node).dtype for piece in pieces):
            node.update_arg(0, kept)
            for piece in set(pieces) - set(kept):
                if piece.target == aten.lift_fresh_copy.default and not piece.users:
                    graph.erase_node(piece)


def apply(graph: fx.Graph) -> None:
    _generalise_attention(graph)
    _use_aten_for_casts(graph)
    _drop_empty_starts(graph)
