"""Operators by dialect, as in `opyard.dialects.edge.aten.add.Tensor`.

Each dialect is a view of `opyard.ops` that lacks the operators which do not belong to it.
"""

from __future__ import annotations

from opyard import _core
from opyard._errors import NotFoundError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = ["aten", "backend", "edge", "execution"]

_NAMES = ("aten", "edge", "backend", "execution")  # as <opyard/pattern.h> numbers them


class _View:
    """The part of a namespace, or of an operator's overloads, that is in a dialect."""

    def __init__(self, dialect: str, node: Any) -> None:
        self._dialect, self._node = dialect, node

    def _objection(self, path: str) -> str | None:
        try:
            _core.require_in_dialect(self._node._opyard_session, _NAMES.index(self._dialect), path)
        except NotFoundError as error:
            return str(error)
        return None

    def _operators_under(self, node: Any) -> list[str]:
        path = node._opyard_path
        if isinstance(node, _core.Operator):
            return [path]
        start = f"{path}." if isinstance(node, _core.OperatorGroup) else f"{path}::"
        return [each for each in node._opyard_session.operators(path) if each.startswith(start)]

    def __getattr__(self, name: str) -> Any:
        if name in ("_dialect", "_node"):  # as in a copy that is not filled in yet
            raise AttributeError(name)
        node = getattr(self._node, name)
        if not isinstance(node, _core.Namespace | _core.OperatorGroup | _core.Operator):
            return node
        paths = self._operators_under(node)
        if all(self._objection(path) for path in paths):
            raise AttributeError(self._objection(paths[0]))
        if isinstance(node, _core.Namespace) or any(self._objection(path) for path in paths):
            return _View(self._dialect, node)
        return node

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        complaints = []
        for overload in dir(self):
            try:
                return getattr(self, overload)(*args, **kwargs)
            except TypeError as error:
                complaints.append(f"\n{error}")
        raise TypeError(f"no overload in {self!r} takes the arguments:{''.join(complaints)}")

    def __dir__(self) -> list[str]:
        return [name for name in dir(self._node) if hasattr(self, name)]

    def __repr__(self) -> str:
        return f"<opyard dialect {self._dialect} {self._node._opyard_path}".rstrip() + ">"


class Dialects:
    """The four dialects of one runtime."""

    def __init__(self, ops: _core.Namespace) -> None:
        self.aten, self.edge, self.backend, self.execution = (_View(each, ops) for each in _NAMES)


aten, edge, backend, execution = (_View(each, _core.ops) for each in _NAMES)
