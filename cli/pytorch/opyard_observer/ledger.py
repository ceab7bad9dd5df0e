"""Remembers who made each registration.

PyTorch records only where a Library was created. That is a line of PyTorch's own for `custom_op` or
`register_fake`, and a path on the vendor's machine for C++. So the ledger looks at the dispatcher
after each thing that can change it, and credits what is new to whoever did that thing.
"""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from torch._library import custom_ops

from .dumps import DEFINITION, Registration, read_fallbacks, read_registrations
from .packages import TORCH, Origin

# It has no kernel, so its dispatch table shows every fallback.
_PROBE = "opyard_observer::probe"


class Entry(NamedTuple):
    registration: Registration
    origin: Origin
    replaced: tuple[Origin, ...] = ()  # the functions that it ran before, the newest first

    def is_custom_ops(self) -> bool:
        """Whether `custom_op` made it, to run a function that can be exchanged later."""
        return self.registration.place.startswith(f"{custom_ops.__file__}:")


def _carry_over(
    known: list[Entry], current: list[Registration], credit: Callable[[Registration], Origin]
) -> list[Entry]:
    """Of registrations that look alike, the oldest are taken to be the known ones."""
    alike: dict[Registration, list[Entry]] = {}
    for entry in known:
        alike.setdefault(entry.registration, []).append(entry)
    oldest_first = [
        alike[each].pop() if alike.get(each) else Entry(each, credit(each))
        for each in reversed(current)
    ]
    return oldest_first[::-1]


def _as_pytorchs(registration: Registration) -> Origin:
    return Origin(TORCH, registration.place)


class Ledger:
    """All that is registered when it is created counts as PyTorch's own."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        namespace, _, name = _PROBE.partition("::")
        self._probe = torch.library.Library(namespace, "DEF")  # type: ignore[no-untyped-call]
        self._probe.define(f"{name}(Tensor x) -> Tensor")  # type: ignore[no-untyped-call]
        self._dumps = {name: torch._C._dispatch_dump(name) for name in self._names()}
        self.operators: dict[str, list[Entry]] = {}  # those that have changed since
        self.unreadable: dict[str, Origin] = {}  # those whose names PyTorch cannot parse
        self.fallbacks = _carry_over([], self._read_fallbacks(), _as_pytorchs)

        # An audit that could not read this PyTorch's dumps would pass anything.
        places = {each.key: each.place for each in read_registrations(self._dumps["aten::relu"])}
        if not {DEFINITION, "CPU", "Autograd"} <= places.keys() or not self.fallbacks:
            raise RuntimeError("its dispatcher describes operators in an unknown form")
        build = places["Autograd"].rpartition("/torch/csrc/")[0]
        self._native_folders = tuple(f"{build}/{each}/" for each in ("aten", "build/aten", "torch"))
        self._python_folder = f"{Path(torch.__file__).parent}/"

    @staticmethod
    def _names() -> list[str]:
        return [name for name in torch._C._dispatch_get_all_op_names() if name != _PROBE]

    @staticmethod
    def _read_fallbacks() -> list[Registration]:
        return read_fallbacks(torch._C._dispatch_dump_table(_PROBE))

    def defined_names(self) -> list[str]:
        return sorted(name for name, dump in self._dumps.items() if "\ndebug: " in dump)

    def _credit(self, registration: Registration, origin: Origin, known: list[Entry]) -> Origin:
        if origin.source:
            return origin
        if registration.place.startswith(self._python_folder):
            # `custom_op` makes a few registrations without passing through a Library's methods.
            definers = (each.origin for each in known if each.registration.key == DEFINITION)
            return next(definers, _as_pytorchs(registration))
        if registration.place.startswith(self._native_folders):
            return _as_pytorchs(registration)
        return Origin(origin.package, registration.place)

    def _known(self, name: str) -> list[Entry]:
        return self.operators.get(name) or _carry_over(
            [], read_registrations(self._dumps.get(name, "")), _as_pytorchs
        )

    def update_operator(self, name: str, origin: Origin) -> None:
        """An origin without a source is only the likely one, and leaves PyTorch what is its own."""
        with self._lock:
            try:
                now = torch._C._dispatch_dump(name)
            except (RuntimeError, ValueError):
                if name in self._names():
                    self.unreadable.setdefault(name, origin)
                return
            if now == self._dumps.get(name, ""):
                return
            known = self._known(name)
            self._dumps[name] = now
            self.operators[name] = _carry_over(
                known, read_registrations(now), lambda each: self._credit(each, origin, known)
            )

    def exchange_function(self, name: str, key: str, origin: Origin, had_one: bool) -> None:
        """For a `custom_op`, whose kernels stay in the dispatcher while their functions change."""

        def exchanged(entry: Entry) -> Entry:
            if entry.registration.key != key or not entry.is_custom_ops():
                return entry
            replaced = (entry.origin, *entry.replaced) if had_one else ()
            return Entry(entry.registration, origin, replaced)

        with self._lock:
            self.operators[name] = [exchanged(each) for each in self._known(name)]

    def update_fallbacks(self, origin: Origin) -> None:
        with self._lock:
            self.fallbacks = _carry_over(
                self.fallbacks, self._read_fallbacks(), lambda each: self._credit(each, origin, [])
            )

    def update_all(self, package: str) -> None:
        with self._lock:
            for name in {*self._dumps, *self._names()}:
                self.update_operator(name, Origin(package))
            self.update_fallbacks(Origin(package))
