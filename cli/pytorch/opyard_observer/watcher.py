"""Wraps the functions through which packages register kernels and load libraries."""

import contextlib
import ctypes
import functools
import mmap
import os
import sys
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from importlib.machinery import ExtensionFileLoader
from pathlib import Path
from typing import Any

import torch
from torch._library.custom_ops import CustomOpDef

from .ledger import Ledger
from .messages import FailedLibrary
from .packages import TORCH, Origin, find_origin, package_of

_DISPATCHER_SYMBOL = "_ZN3c1010Dispatcher13realSingletonEv"


def _surround(owner: type, name: str, watch: Callable[..., AbstractContextManager[None]]) -> None:
    """Runs each call of a method within `watch(self, first argument)`."""
    method = getattr(owner, name)
    parameter = method.__code__.co_varnames[1]

    @functools.wraps(method)
    def watched(self: object, *arguments: object, **keywords: object) -> object:
        with watch(self, arguments[0] if arguments else keywords.get(parameter)):
            return method(self, *arguments, **keywords)

    setattr(owner, name, watched)


def _operator_name(library: torch.library.Library, subject: object) -> str:
    """`subject` is a schema, a name or an operator."""
    if isinstance(subject, torch._ops.OpOverload):
        return subject._name
    name = str(subject).partition("(")[0].strip()
    return name if "::" in name else f"{library.ns}::{name}"


def _mentions_libtorch(path: str) -> bool:
    try:
        with (
            Path(path).open("rb") as file,
            mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content,
        ):
            return content.find(b"libtorch") >= 0 or content.find(b"libc10") >= 0
    except (OSError, ValueError):
        return False


class Watcher:
    def __init__(self, ledger: Ledger, modules: list[str]) -> None:
        self._ledger = ledger
        self._modules = modules
        self.importing = TORCH  # the module to credit if no frame says better
        self.failed_libraries: dict[str, FailedLibrary] = {}
        self._open_unwatched = ctypes.CDLL.__init__
        _surround(torch.library.Library, "define", self._registering)
        _surround(torch.library.Library, "impl", self._registering)
        _surround(torch.library.Library, "fallback", self._registering_fallback)
        _surround(CustomOpDef, "register_kernel", self._supplying_kernel)
        _surround(CustomOpDef, "register_fake", self._supplying_fake)
        _surround(CustomOpDef, "register_autograd", self._supplying_backward)
        _surround(type(torch.ops), "load_library", self._loading_operators)
        _surround(ctypes.CDLL, "__init__", self._opening_with_ctypes)
        _surround(ExtensionFileLoader, "create_module", self._importing_extension)
        _surround(ExtensionFileLoader, "exec_module", self._importing_extension)

    def _caller(self) -> Origin:
        # Code that is run from a string or a file has no package, and acts for its caller.
        frames = (
            (frame, line)
            for frame, line in traceback.walk_stack(sys._getframe())
            if frame.f_globals.get("__name__") in sys.modules
        )
        return find_origin(frames) or Origin(package_of(self.importing))

    @contextlib.contextmanager
    def _registering(self, library: torch.library.Library, subject: object) -> Iterator[None]:
        name = _operator_name(library, subject)
        caller = self._caller()
        self._ledger.update_operator(name, Origin(package_of(self.importing)))
        yield
        self._ledger.update_operator(name, caller)

    @contextlib.contextmanager
    def _supplying(self, op: CustomOpDef, keys: list[str], had_one: bool) -> Iterator[None]:
        yield
        for key in keys:
            self._ledger.exchange_function(op._qualname, key, self._caller(), had_one)

    def _supplying_kernel(self, op: CustomOpDef, devices: Any) -> AbstractContextManager[None]:
        """Only a device's first kernel passes through a Library."""
        is_list = isinstance(devices, Collection) and not isinstance(devices, str)
        keys = [
            torch._C._dispatch_key_for_device(each) if each else "CompositeExplicitAutograd"
            for each in (devices if is_list else [devices])
            if each in op._backend_fns
        ]
        return self._supplying(op, keys, had_one=True)

    def _supplying_fake(self, op: CustomOpDef, _fake: object) -> AbstractContextManager[None]:
        return self._supplying(op, ["Meta"], op._abstract_fn is not None)

    def _supplying_backward(self, op: CustomOpDef, _rule: object) -> AbstractContextManager[None]:
        return self._supplying(op, ["Autograd"], op._backward_fn is not None)

    @contextlib.contextmanager
    def _registering_fallback(self, _library: object, _kernel: object) -> Iterator[None]:
        yield
        self._ledger.update_fallbacks(self._caller())

    def _record_failure(self, path: str, origin: Origin, error: BaseException) -> None:
        if origin.package != TORCH:
            reason = str(error.__cause__ or error).removeprefix(f"{path}: ")
            self.failed_libraries[os.path.realpath(path)] = FailedLibrary(path, *origin, reason)

    @contextlib.contextmanager
    def _loading_operators(self, _ops: object, path: Any) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._record_failure(os.path.realpath(os.fsdecode(path)), self._caller(), error)
            raise

    def _links_libtorch(self, path: str) -> bool:
        library = ctypes.CDLL.__new__(ctypes.CDLL)
        try:
            self._open_unwatched(library, path, os.RTLD_NOLOAD)
        except OSError:
            return False
        return hasattr(library, _DISPATCHER_SYMBOL)  # this searches its dependencies too

    @contextlib.contextmanager
    def _opening(self, path: str, origin: Origin) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # Packages also try libraries that they can do without, such as a GPU's driver.
            is_audited = origin.package in map(package_of, self._modules)
            if os.sep in path and Path(path).is_file() and (is_audited or _mentions_libtorch(path)):
                self._record_failure(path, origin, error)
            raise
        self.failed_libraries.pop(os.path.realpath(path), None)
        if self._links_libtorch(path):
            self._ledger.update_all(origin.package)

    def _opening_with_ctypes(self, _library: object, name: Any) -> AbstractContextManager[None]:
        if not isinstance(name, str | bytes | os.PathLike):
            return contextlib.nullcontext()
        return self._opening(os.fsdecode(name), self._caller())

    def _importing_extension(
        self, loader: ExtensionFileLoader, _module: object
    ) -> AbstractContextManager[None]:
        # One that stands by itself, such as `acme_cuda`, belongs to the package that imports it.
        caller = self._caller()
        package = package_of(loader.name) if "." in loader.name else caller.package
        return self._opening(loader.path, Origin(package, caller.source))
