"""The programs that torch.export.save() writes."""

from __future__ import annotations

import os

from opyard import _core
from opyard._runtime import session_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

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
    from opyard._signature import Signature  # json is slow to import

    file = os.fsencode(path)
    if b"\0" in file:
        raise ValueError("a path cannot hold a NUL character.")
    session = session_of(runtime)
    runner = _core.load_program(session, file, device, bool(optimize), bool(map_weights))
    try:
        return Instance(runner, Signature(runner))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        problem = "its description of the model's arguments or result is damaged"
        raise OSError(f"{os.fsdecode(file)}: {problem}: {error!r}.") from error
