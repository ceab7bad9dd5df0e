"""Hands the runtime's log to Python, and finds the user's place in the stack."""

import os
import sys

from opyard._errors import OpyardWarning

_INFO, _WARNING = 1, 2


def _is_ours(package: object) -> bool:
    return isinstance(package, str) and package.partition(".")[0] == "opyard"


def _depth_of_user() -> int:
    """How many frames lie between the function that asks and the first one outside opyard."""
    depth, frame = 0, sys._getframe(1)
    while frame.f_back is not None and _is_ours(frame.f_globals.get("__package__")):
        depth, frame = depth + 1, frame.f_back
    return depth


def place_of_user() -> tuple[bytes, int]:
    """The file and line that a registration is shown with."""
    frame = sys._getframe(_depth_of_user())
    return os.fsencode(frame.f_code.co_filename), frame.f_lineno or 0


def names_of_user() -> dict[str, object]:
    """The local names there."""
    return dict(sys._getframe(_depth_of_user()).f_locals)


def deliver(level: int, text: str) -> None:
    if level >= _WARNING:
        import warnings

        warnings.warn(text, OpyardWarning, stacklevel=_depth_of_user() + 1)
    # Nobody listens before `logging` is imported, which is slow.
    elif logging := sys.modules.get("logging"):
        logging.getLogger("opyard").log(logging.INFO if level == _INFO else logging.DEBUG, text)
