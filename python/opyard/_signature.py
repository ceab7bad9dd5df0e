"""Binds a call's arguments to a program's inputs, and gives its outputs the model's structure."""

from __future__ import annotations

import json

from opyard._containers import LEAF, Node, Sequence, TreeReader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from opyard import _core

_ABSENT = ...  # as Runner.run() takes it


class Signature:
    def __init__(self, runner: _core.Runner, /) -> None:
        structure = json.loads(runner.call_structure())
        reader = TreeReader(structure.get("treespec_namedtuple_fields", {}))
        if in_spec := structure.get("in_spec"):
            args, kwargs = (each["children_spec"] for each in in_spec["children_spec"])
            self._names: list[str] = structure["forward_arg_names"]
            self._nodes = list(map(reader.read, args + kwargs, self._names))
            self._positional_count = len(args)
        else:
            self._names = runner.paths(True)
            self._nodes = [LEAF] * len(self._names)
            self._positional_count = len(self._names)
        self._places = {name: place for place, name in enumerate(self._names)}
        # Most models take a few tensors by position.
        is_flat = self._nodes == [LEAF] * self._positional_count
        self._flat_count = self._positional_count if is_flat else None
        self.result: Node = (
            reader.read(structure["out_spec"], "")
            if structure.get("out_spec")
            else Sequence("", [LEAF] * len(runner.paths(False)), tuple)
        )

    def __str__(self) -> str:
        count = self._positional_count
        keywords = ["*", *self._names[count:]] if count < len(self._names) else []
        return f"({', '.join(self._names[:count] + keywords)})"

    def inputs(self, args: tuple[object, ...], kwargs: dict[str, object]) -> tuple[object, ...]:
        """One for each of the program's, in its order."""
        if len(args) == self._flat_count and not kwargs:
            return args
        if len(args) > self._positional_count:
            advice = (
                " Give by keyword what the export got by keyword: the file does not have its place."
                if self._positional_count < len(self._names)
                else ""
            )
            raise TypeError(
                f"the program takes {self}, but is given {len(args)} by position.{advice}"
            )
        values = [*args] + [_ABSENT] * (len(self._names) - len(args))
        for name, value in kwargs.items():
            place = self._places.get(name)
            if place is None:
                raise TypeError(f'the program takes {self}, but is given "{name}".')
            if place < len(args):
                raise TypeError(f'the argument "{name}" is given twice.')
            values[place] = value
        leaves: list[object] = []
        for node, value in zip(self._nodes, values, strict=True):
            if node is LEAF:
                leaves.append(value)
            elif value is _ABSENT:
                leaves += [_ABSENT] * node.size  # the run names any that it needs
            else:
                node.flatten(value, leaves)
        return tuple(leaves)
