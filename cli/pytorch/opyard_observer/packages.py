"""Tells which package a module or a call belongs to."""

import functools
import importlib.metadata
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from .messages import Package

TORCH = "torch"
_PARTS_OF_TORCH = {TORCH, "functorch", "torchgen"}
_BYSTANDERS = {*sys.stdlib_module_names, "__main__", "typing_extensions", __package__}


class Origin(NamedTuple):
    package: str
    source: str = ""


def _attribute(module: str, name: str) -> object:
    """Reads it without a lazy module's __getattr__, which could import more."""
    return getattr(sys.modules.get(module), "__dict__", {}).get(name)


def is_bare_folder(module: str) -> bool:
    """Whether it was imported as a namespace package, which has no code."""
    loader = getattr(_attribute(module, "__spec__"), "loader", None)
    return type(loader).__name__.endswith("NamespaceLoader")


def package_of(module: str) -> str:
    package, *inner = module.split(".")
    if package in _PARTS_OF_TORCH:
        return TORCH
    # Several distributions can share a namespace package.
    while inner and is_bare_folder(package):
        package += "." + inner.pop(0)
    return package


def find_origin(frames: Iterable[tuple[FrameType, int]]) -> Origin | None:
    """The innermost of these frames that acts for itself.

    PyTorch's functions act for their caller. The bodies of its modules do not: what they register
    is PyTorch's own, whichever package happens to import them first.
    """
    for frame, line in frames:
        module = frame.f_globals.get("__name__")
        if not isinstance(module, str) or module.partition(".")[0] in _BYSTANDERS:
            continue
        package = package_of(module)
        if package != TORCH or frame.f_code.co_name == "<module>":
            return Origin(package, f"{frame.f_code.co_filename}:{line}")
    return None


@functools.cache
def _distributions() -> Mapping[str, list[str]]:
    return importlib.metadata.packages_distributions()


def _installed_version(package: str, file: str) -> str:
    names = sorted(set(_distributions().get(package.partition(".")[0], [])), key=str)
    for distribution in map(importlib.metadata.distribution, filter(None, names)):
        files = (Path(str(each.locate())) for each in distribution.files or [])
        if len(names) == 1 or Path(file) in files:
            return distribution.version
    return ""


def describe_package(name: str) -> Package:
    file = str(_attribute(name, "__file__") or "")
    # This one tells builds apart, as in "2.14.1+cpu".
    version = _attribute(name, "__version__")
    if not isinstance(version, str):
        version = _installed_version(name, file) if file else ""
    return Package(name, str(version), file)
