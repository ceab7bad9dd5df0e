"""The programs that torch.export.save() writes."""

from __future__ import annotations

import os
import sys

from opyard import _core
from opyard._runtime import session_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from torch.export import ExportedProgram

    from opyard._runtime import Runtime
    from opyard._signature import Signature


class Instance:
    """A loaded program with buffers of its own. It is called as the exported model was."""

    def __init__(self, runner: _core.Runner, signature: Signature, /) -> None:
        self._runner = runner
        self._signature = signature

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        signature = self._signature
        return signature.result.build(iter(self._runner.run(signature.inputs(args, kwargs))))

    def new_instance(self) -> Instance:
        """Another that shares the weights, with the buffers as they are in the file."""
        return Instance(self._runner.sibling(), self._signature)

    def __repr__(self) -> str:
        return f"<opyard.Instance {self._signature}>"


def _is_exported_program(source: object) -> bool:
    exporting = sys.modules.get("torch.export")
    return exporting is not None and isinstance(source, exporting.ExportedProgram)


def _saved(program: Any) -> memoryview:
    import copy
    import io

    # The example would be pickled, which opyard never reads and which can fail.
    bare = copy.copy(program)
    bare.example_inputs = None
    content = io.BytesIO()
    sys.modules["torch.export"].save(bare, content)
    return content.getbuffer()


def _is_path(source: object) -> bool:
    """A path may be bytes too, but it has no NUL, and every zip archive has."""
    if isinstance(source, bytes):
        return source != b"" and b"\0" not in source
    return isinstance(source, str | os.PathLike)


def load(
    path: str | os.PathLike[str] | bytes | bytearray | memoryview | ExportedProgram,
    /,
    *,
    device: _core.device | str = "cpu",
    optimize: bool = True,
    map_weights: bool = False,
    runtime: Runtime | None = None,
) -> Instance:
    """Loads a .pt2 file, its bytes or an ExportedProgram for a device.

    The result owns its weights, and nothing is unpickled. Without `optimize`, the nodes run as they
    were exported: no folding, no fusion and no arena. With `map_weights`, the weights stay in the
    file, which must then never be written to.
    """
    from opyard._signature import Signature  # json is slow to import

    source: Any = _saved(path) if _is_exported_program(path) else path
    session = session_of(runtime)
    settings = (device, bool(optimize), bool(map_weights))
    if _is_path(source):
        name = os.fsdecode(source)
        if "\0" in name:
            raise ValueError("a path cannot hold a NUL character.")
        runner = _core.load_program(session, os.fsencode(source), *settings)
    elif isinstance(source, bytes | bytearray | memoryview):
        name = "the program in memory"
        runner = _core.load_program_bytes(session, source, *settings)
    else:
        raise TypeError(
            "opyard.load() takes the path or the bytes of a .pt2 file, or what "
            f"torch.export.export() returns, but it was given {type(source).__name__}."
        )
    try:
        return Instance(runner, Signature(runner))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        problem = "its description of the model's arguments or result is damaged"
        raise OSError(f"{name}: {problem}: {error!r}.") from error
