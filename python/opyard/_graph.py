"""The read-only graphs that a delegate is shown."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from opyard import _core


class Variable:
    """A tensor of a graph, or a symbol among a node's arguments.

    `value` is a fake tensor, a SymInt, or the real tensor of a constant. `updates` is the input
    that has this output's content after the run, if there is one.
    """

    def __init__(self, graph: Graph, index: int, /) -> None:
        self._graph, self.index = graph, index
        self.name, self.value, self.is_constant, self.use_count, updated = graph._reader.variable(
            index
        )
        self.updates = None if updated is None else graph._variable(updated)

    @property
    def producer(self) -> Node | None:
        """None for an input or a constant."""
        return self._graph._producer(self.index)

    def __repr__(self) -> str:
        return f"%{self.name}"


class Node:
    """One call of `op`, such as "aten::add.Tensor".

    `arguments` has all of them by name, in the schema's order. Among them and the `results`, a
    Variable stands for each tensor and each symbol.
    """

    def __init__(
        self, name: str, op: str, arguments: dict[str, Any], results: tuple[Any, ...], /
    ) -> None:
        self.name, self.op, self.arguments, self.results = name, op, arguments, results

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.arguments.items())
        return f"{', '.join(map(repr, self.results))} = {self.op}({arguments})"


class Graph:
    """Pure nodes, each after those whose results it reads. A part may be kept after compile()."""

    def __init__(self, reader: _core.GraphReader, /) -> None:
        self._reader = reader
        self.name, self.device, self._node_count, self._variable_count = reader.outline()
        self._variables: dict[int, Variable] = {}
        self._nodes: dict[int, Node] = {}
        self._producers: dict[int, Node | None] = {}
        self._lists: dict[str, tuple[Any, ...]] = {}

    @property
    def nodes(self) -> tuple[Node, ...]:
        if "nodes" not in self._lists:
            read = (self._reader.node(i, self._variable) for i in range(self._node_count))
            self._lists["nodes"] = tuple(map(self._node, read))
        return self._lists["nodes"]

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(map(self._variable, range(self._variable_count)))

    @property
    def inputs(self) -> tuple[Variable, ...]:
        """The arguments of a compiled part: the tensors, and then the symbols."""
        return self._border("inputs")

    @property
    def outputs(self) -> tuple[Variable, ...]:
        return self._border("outputs")

    def __repr__(self) -> str:
        return f"<opyard.Graph {self.name} of {self._node_count} nodes>"

    def _border(self, side: str) -> tuple[Variable, ...]:
        if side not in self._lists:
            self._lists[side] = tuple(map(self._variable, self._reader.border(side == "inputs")))
        return self._lists[side]

    def _variable(self, index: int) -> Variable:
        if index not in self._variables:
            self._variables[index] = Variable(self, index)
        return self._variables[index]

    def _node(self, described: tuple[Any, ...]) -> Node:
        return self._nodes.setdefault(described[0], Node(*described[1:]))

    def _producer(self, index: int) -> Node | None:
        if index not in self._producers:
            described = self._reader.producer(index, self._variable)
            self._producers[index] = None if described is None else self._node(described)
        return self._producers[index]

    def _asked(self) -> Node:
        return self._node(self._reader.asked(self._variable))

    def _read_all(self) -> Graph:
        """What is read before the reader expires stays."""
        _ = self.nodes, self.inputs, self.outputs, [each.producer for each in self.variables]
        return self
