"""Frees a forked child from what the parent's other threads were doing."""

import _thread
import os
import sys

from opyard import _core, _runtime


def _abandon_imports() -> None:
    """The package imports at first use, and Python would wait for ever for the importing thread."""
    locks = getattr(sys.modules.get("_frozen_importlib"), "_module_locks", {})
    for name, reference in list(locks.items()):
        if getattr(reference(), "owner", None) in (None, _thread.get_ident()):
            continue
        del locks[name]
        spec = getattr(sys.modules.get(name), "__spec__", None)
        if getattr(spec, "_initializing", False):
            del sys.modules[name]


def _start_child() -> None:
    _core.forget_other_threads()
    _runtime.renew_default_lock()
    _abandon_imports()


def install() -> None:
    os.register_at_fork(after_in_child=_start_child)
