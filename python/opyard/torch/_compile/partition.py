"""Cuts a graph into as few parts for opyard as the nodes that stay with PyTorch allow.

Each node gets a turn: even turns are PyTorch's, and each odd one is a part. A view has no turn. It
is made again wherever it is used, so a part returns only new memory, and what the model returns
shares memory exactly as it does in eager mode.
"""

import dataclasses
from collections.abc import Callable, Container, Iterable
from typing import Any

from torch import fx
from torch.fx.experimental.symbolic_shapes import free_symbols

from opyard.torch._compile.nodes import has_effect, is_item, is_view, tensors_of


@dataclasses.dataclass
class Piece:
    inputs: list[fx.Node]
    nodes: list[fx.Node]
    outputs: list[fx.Node]


class Partition:
    def __init__(
        self,
        graph: fx.Graph,
        is_supported: Callable[[fx.Node], bool],
        frozen: Container[fx.Node],
        symbols: dict[Any, fx.Node],
    ) -> None:
        self._symbols = symbols
        self._places = {node: place for place, node in enumerate(graph.nodes)}
        self._turns: dict[fx.Node, int] = {}
        self._bases: dict[fx.Node, list[fx.Node]] = {}  # for a view, what it is made from
        self._schedule(graph, is_supported)
        self._delay_constants(frozen)
        self.turns: list[list[fx.Node]] = [[] for _ in range(max(self._turns.values()) + 1)]
        self._last_use: dict[fx.Node, int] = {}
        for node, turn in self._turns.items():
            self.turns[turn].append(node)
            for source in self._sources(node):
                self._last_use[source] = max(self._last_use.get(source, 0), turn)

    def _sources(self, node: fx.Node) -> list[fx.Node]:
        """The node's inputs, with each view replaced by what it is made from."""
        sources = (base for each in node.all_input_nodes for base in self._bases.get(each, [each]))
        return list(dict.fromkeys(sources))

    def _schedule(self, graph: fx.Graph, is_supported: Callable[[fx.Node], bool]) -> None:
        latest = last_effect = barrier = 0
        for node in graph.nodes:
            is_ours = not is_item(node) and is_supported(node)
            if (is_ours and is_view(node)) or (is_item(node) and node.args[0] in self._bases):
                self._bases[node] = self._sources(node)
                continue
            turn = max((self._turns[source] for source in self._sources(node)), default=0)
            if not is_item(node):
                writes = getattr(getattr(node.target, "_schema", None), "is_mutable", False)
                is_ordered = not is_ours and has_effect(node)
                turn = max(turn, barrier, last_effect if is_ordered else 0)
                turn = latest if writes or node.op == "output" else turn
                turn += turn % 2 != is_ours
                last_effect = turn if is_ordered else last_effect
                barrier = turn if writes else barrier
            self._turns[node] = turn
            latest = max(latest, turn)

    def _delay_constants(self, frozen: Container[fx.Node]) -> None:
        """What comes of weights alone goes to the first part that uses it, to be folded there."""
        constants: dict[fx.Node, int] = {}
        for node, turn in self._turns.items():
            sources = self._sources(node)
            if turn % 2 and all(each in frozen or each in constants for each in sources):
                constants[node] = turn
        first_use: dict[fx.Node, int] = {}
        for node in reversed(self._turns):
            if node in constants and not is_item(node):
                items = [user for user in node.users if is_item(user)]
                uses = [first_use[each] for each in (node, *items) if each in first_use]
                turn = min(uses, default=constants[node])
                for each in (node, *items):
                    self._turns[each] = turn - (turn % 2 == 0)
            for source in [] if is_item(node) else self._sources(node):
                first_use[source] = min(first_use.get(source, self._turns[node]), self._turns[node])

    def with_views(self, nodes: Iterable[fx.Node]) -> list[fx.Node]:
        """These nodes and the views that they use, in the graph's order."""
        found = set(nodes)
        waiting = list(found)
        while waiting:
            views = [each for each in waiting.pop().all_input_nodes if each in self._bases]
            waiting += [view for view in views if view not in found]
            found.update(views)
        return sorted(found, key=self._places.__getitem__)

    def piece(self, turn: int) -> Piece:
        nodes = self.with_views(self.turns[turn])
        inputs = {each for node in nodes for each in node.all_input_nodes} - set(nodes)
        # A delegate needs each symbol itself, even if all sizes are only formulas of it.
        for node in (*inputs, *nodes):
            values = tensors_of(node) or [node.meta["val"]]
            inputs.update(self._symbols[symbol] for symbol in free_symbols(values))
        outputs = [node for node in self.turns[turn] if self._last_use.get(node, 0) > turn]
        return Piece(sorted(inputs, key=self._places.__getitem__), nodes, outputs)
