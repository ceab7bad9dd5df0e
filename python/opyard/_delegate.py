"""Graph compilers as backends. <opyard/delegate.h> has the rules."""

from __future__ import annotations

from opyard._graph import Graph, Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from opyard import _core

    Compiled = Callable[..., Any]

_CACHING = ("identity", "save", "load")


class Delegate:
    """Override select() and compile(), and give an instance to Library.add_delegate().

    To have parts cached, override identity(), save() and load() too.
    """

    device = "cpu"  # the type whose programs it serves
    symbolic = False  # it compiles a part once for all sizes
    updates_in_place = False  # it is offered the nodes that write to a program's state
    strided_constants = False  # it takes constants with any strides

    def select(self, graph: Graph, node: Node, /) -> str | None:
        """Gives why it does not take the node, or None if it does."""
        raise NotImplementedError(f"{type(self).__name__} has no select().")

    def compile(self, part: Graph, /) -> Compiled:
        """Gives a function that takes the part's inputs, and returns a list of its outputs.

        That function may return NotImplemented, to have kernels run the part this time.
        """
        raise NotImplementedError(f"{type(self).__name__} has no compile().")

    def identity(self, device: _core.device, /) -> str:
        """Text that changes whenever a blob might no longer fit: versions, and own settings."""
        raise NotImplementedError

    def save(self, compiled: Compiled, /) -> bytes:
        raise NotImplementedError

    def load(self, part: Graph, blob: bytes, /) -> Compiled:
        raise NotImplementedError


class _Part:
    """A compiled part as a kernel, which returns a single result bare."""

    def __init__(self, function: Compiled, part: Graph) -> None:
        if not callable(function):
            raise TypeError(f"a compiled part is a function, not {type(function).__name__}.")
        self.function, self._count = function, len(part.outputs)

    def __call__(self, *inputs: object) -> object:
        outputs = self.function(*inputs)
        if outputs is NotImplemented:
            return outputs
        if not isinstance(outputs, (list, tuple)) or len(outputs) != self._count:
            raise TypeError(f"the part must return a list of its {self._count} outputs.")
        return outputs[0] if self._count == 1 else outputs


class Adapter:
    """What the runtime calls."""

    def __init__(self, delegate: Delegate) -> None:
        if not isinstance(delegate, Delegate):
            raise TypeError(f"expected an instance of opyard.Delegate, but got {delegate!r}.")
        self._delegate = delegate
        own = [getattr(type(delegate), each) is not getattr(Delegate, each) for each in _CACHING]
        if any(own) and not all(own):
            raise TypeError("a delegate has all of identity(), save() and load(), or none.")
        self.saves = all(own)
        wishes = (delegate.symbolic, delegate.updates_in_place, delegate.strided_constants)
        self.flags = sum(1 << bit for bit, is_wished in enumerate(wishes) if is_wished)
        self._source = _digest_of_source(type(delegate)) if self.saves else ""

    def select(self, reader: _core.GraphReader) -> str:
        graph = Graph(reader)
        why_not: object = self._delegate.select(graph, graph._asked())
        if why_not is None or isinstance(why_not, str):
            return why_not or ""
        raise TypeError(
            f"select() gave {why_not!r}. It gives None to take a node, or else a str of why not."
        )

    def compile(self, reader: _core.GraphReader) -> _Part:
        part = Graph(reader)._read_all()
        return _Part(self._delegate.compile(part), part)

    def load(self, reader: _core.GraphReader, blob: bytes) -> _Part:
        part = Graph(reader)._read_all()
        return _Part(self._delegate.load(part, blob), part)

    def save(self, compiled: _Part) -> bytes:
        return bytes(memoryview(self._delegate.save(compiled.function)))

    def identity(self, device: _core.device) -> str:
        return f"{self._source} {self._delegate.identity(device)!a}"


def _digest_of_source(kind: type) -> str:
    """An edit of the class's file makes its blobs stale, as one of a plugin's file does."""
    import hashlib
    import inspect

    try:
        source = inspect.getsource(inspect.getmodule(kind) or kind)
    except (OSError, TypeError):  # it was typed at a prompt
        return ""
    return hashlib.sha256(source.encode()).hexdigest()
