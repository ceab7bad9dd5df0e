"""The child's life, from the parent's request to its answer."""

import ctypes
import faulthandler
import importlib
import os
import signal
import sys
import traceback
from typing import NoReturn

from .messages import Channel

_AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"
_PR_SET_PDEATHSIG = 1


def _import_plain_torch() -> str:
    """Leaves out the packages that PyTorch would load by entry point. Gives its version."""
    setting = os.environ.get(_AUTOLOAD)
    os.environ[_AUTOLOAD] = "0"
    try:
        return str(importlib.import_module("torch").__version__)
    finally:
        del os.environ[_AUTOLOAD]
        if setting is not None:
            os.environ[_AUTOLOAD] = setting


def _answer(channel: Channel) -> None:
    request = channel.receive()
    try:
        version = _import_plain_torch()
    except Exception as error:
        channel.send(problem=f"cannot import PyTorch ({type(error).__name__}: {error})")
        return
    try:
        from .survey import survey

        autoloads = os.environ.get(_AUTOLOAD, "1") == "1"
        channel.send(observation=survey(channel, request, autoloads))
    except Exception as error:
        traceback.print_exc()
        channel.send(problem=f"has PyTorch {version}, which opyard cannot observe ({error})")


def main() -> NoReturn:
    # This process has a group of its own, so a Ctrl-C reaches only the parent.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    faulthandler.enable()
    del sys.argv[1:]  # some packages read them
    _answer(Channel())
    os._exit(0)  # without waiting for a package's threads or exit handlers
