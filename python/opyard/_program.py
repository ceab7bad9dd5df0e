"""The programs that torch.export.save() writes."""

from __future__ import annotations

import os

from opyard import _core
from opyard._runtime import session_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from opyard._runtime import Runtime


def _leaves(path: str, value: object) -> Iterator[tuple[str, object]]:
    """Writes each path as <opyard/program.h> does."""
    if isinstance(value, dict):
        for key, item in value.items():
            escaped = str(key).replace("\\", "\\\\").replace("'", "\\'")
            yield from _leaves(
                f"{path}['{escaped}']" if isinstance(key, str) else f"{path}[{key}]", item
            )
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _leaves(f"{path}[{index}]", item)
    else:
        yield path, value


def _keys_of(path: str) -> list[object]:
    if not path:
        return []
    import ast

    keys: list[object] = []
    node = ast.parse("result" + path, mode="eval").body
    while isinstance(node, ast.Subscript):
        keys.insert(0, ast.literal_eval(node.slice))
        node = node.value
    return keys


def _nested(leaves: list[tuple[list[object], object]]) -> object:
    if len(leaves) == 1 and not leaves[0][0]:
        return leaves[0][1]
    groups: dict[object, list[tuple[list[object], object]]] = {}
    for keys, value in leaves:
        groups.setdefault(keys[0], []).append((keys[1:], value))
    items = {key: _nested(group) for key, group in groups.items()}
    return tuple(items.values()) if list(items) == list(range(len(items))) else items


class Instance:
    """A loaded program with buffers of its own. It is called as the exported model was."""

    def __init__(self, runner: _core.Runner, /) -> None:
        self._runner = runner
        names = (path.partition("[")[0] for path in runner.paths(True))
        self._parameters = list(dict.fromkeys(names))
        self._output_keys = [_keys_of(path) for path in runner.paths(False)]

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        if len(args) > len(self._parameters):
            takes = ", ".join(self._parameters)
            raise TypeError(f"the program takes ({takes}), but is given {len(args)} arguments.")
        named = [*zip(self._parameters, args, strict=False), *kwargs.items()]
        inputs = tuple(leaf for name, value in named for leaf in _leaves(name, value))
        return _nested(list(zip(self._output_keys, self._runner.run(inputs), strict=True)))

    def new_instance(self) -> Instance:
        """Another that shares the weights, with the buffers as they are in the file."""
        return Instance(self._runner.sibling())

    def __repr__(self) -> str:
        return f"<opyard.Instance ({', '.join(self._parameters)})>"


def load(
    path: str | os.PathLike[str],
    /,
    *,
    device: _core.device | str = "cpu",
    optimize: bool = True,
    map_weights: bool = False,
    runtime: Runtime | None = None,
) -> Instance:
    """Loads a .pt2 file for a device. The result owns its weights, and nothing is unpickled.

    Without `optimize`, the nodes run as they were exported: no folding, no fusion and no arena.
    With `map_weights`, the weights stay in the file, which must then never be written to.
    """
    file = os.fsencode(path)
    if b"\0" in file:
        raise ValueError("a path cannot hold a NUL character.")
    session = session_of(runtime)
    return Instance(_core.load_program(session, file, device, bool(optimize), bool(map_weights)))
