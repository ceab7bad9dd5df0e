"""The one device that a process can give to PyTorch."""

from __future__ import annotations

import functools
from typing import Any, ClassVar

import torch

from opyard import _core
from opyard._runtime import Runtime
from opyard.torch._support import counterpart, in_opyard

KEY = "PrivateUse1"


class Device:
    registered: ClassVar[Device | None] = None

    def __init__(self, name: str, runtime: Runtime, own: _core.device) -> None:
        self.name = name  # in PyTorch
        self.own = own  # in opyard
        self.runtime = runtime
        self.session = runtime._session
        self.in_torch = torch.device(name, 0)
        # PyTorch undoes a library's registrations when it is collected.
        self._libraries: dict[str, torch.library.Library] = {}

    def library(self, namespace: str) -> Any:
        if namespace not in self._libraries:
            opened = torch.library.Library(namespace, "IMPL")  # type: ignore[no-untyped-call]
            self._libraries[namespace] = opened
        return self._libraries[namespace]

    def implement(self, op: Any, kernel: Any, key: str = KEY) -> None:
        self.library(op.namespace).impl(op, kernel, key)

    def computes(self, op: Any) -> bool:
        """Whether a plugin has a kernel of its own for PyTorch's operator."""
        name = counterpart(self.session, op)
        return name is not None and _core.has_own_kernel(self.session, self.own, name)

    @functools.cached_property
    def draws_random_numbers(self) -> bool:
        return any(
            "nondeterministic_seeded" in in_opyard(self.session, name).tags
            for name in self.session.operators("aten::")
            if "attention" not in name and _core.has_own_kernel(self.session, self.own, name)
        )

    def holds(self, tensor: torch.Tensor) -> bool:
        return tensor.device == self.in_torch

    def is_named_by(self, device: object) -> bool:
        """Refuses another index, which PyTorch would otherwise replace with 0."""
        if isinstance(device, str | int):
            device = torch.device(device)
        if not isinstance(device, torch.device) or device.type != self.name:
            return False
        if device.index:
            raise RuntimeError(
                f"there is no {device}: PyTorch lets opyard add only one device, {self.in_torch}. "
                "Use a process for each device, and choose it there with "
                f'register_device("{self.name}", device="{self.own.type}:{device.index}").'
            )
        return True

    def require(self, device: object) -> None:
        """For the `device` argument of a function such as synchronize()."""
        if device is not None and not self.is_named_by(device):
            raise ValueError(f"expected the device {self.in_torch}, but got {device!r}.")

    def count_fallback(self, op: str, calls: int = 1, to_host: int = 0, to_device: int = 0) -> None:
        """Raises or warns first if the manifest says so."""
        _core.count_fallback(self.session, self.own, op, calls, to_host, to_device)
