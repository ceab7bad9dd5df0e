"""Where a compiled graph runs: the `options` of torch.compile, and the device of its tensors."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import torch

from opyard import _core
from opyard._names import did_you_mean
from opyard._runtime import Runtime, default_runtime
from opyard.torch._eager.device import Device
from opyard.torch._support import CPU

_OPTIONS: dict[str, tuple[type, ...]] = {
    "device": (str, torch.device, _core.device),
    "runtime": (Runtime,),
    "freeze": (bool,),
    "strict": (bool,),
}


@dataclasses.dataclass(frozen=True)
class Target:
    runtime: Runtime
    device: _core.device
    home: torch.device  # where PyTorch keeps the tensors that opyard computes
    freezes: bool
    is_strict: bool

    @property
    def is_remote(self) -> bool:
        """Whether each call must carry its tensors to the device and back."""
        return self.home == CPU and self.device.type != "cpu"


def _check(options: dict[str, Any], mode: str | None) -> None:
    if mode not in (None, "default"):
        raise ValueError(
            f'the backend "opyard" has no mode "{mode}". For the quickest inference, pass '
            'options={"freeze": True} instead.'
        )
    for name, value in options.items():
        if name not in _OPTIONS:
            near = did_you_mean(name, _OPTIONS)
            raise ValueError(
                f'the backend "opyard" has no option "{name}".{near} It has {", ".join(_OPTIONS)}.'
            )
        if not isinstance(value, _OPTIONS[name]):
            raise TypeError(
                f'the option "{name}" must be a {_OPTIONS[name][0].__name__}, but it is {value!r}.'
            )


def choose(options: dict[str, Any], mode: str | None, devices: Iterable[torch.device]) -> Target:
    """`devices` are those of the graph's tensors."""
    _check(options, mode)
    eager = Device.registered
    used = set(devices) - {CPU, torch.device("meta")}
    named = str(options.get("device", next(iter(used), CPU)))
    is_eager = eager is not None and named.split(":")[0] == eager.name and eager.is_named_by(named)
    runtime = options.get("runtime") or (eager.runtime if eager and is_eager else default_runtime())
    wanted = eager.own if eager and is_eager else named
    home = CPU
    for device in used:
        if eager is None or device != eager.in_torch:
            raise ValueError(
                f"the graph has tensors on PyTorch's {device}, whose memory opyard cannot use. "
                "Keep them on the CPU, or on the device of opyard.torch.register_device()."
            )
        home = device
    own = _core.describe_device(runtime._session, wanted)[0]
    if own.type == "meta":
        raise ValueError("meta computes no values, so it cannot run a compiled model.")
    if eager and home != CPU and (runtime, own) != (eager.runtime, eager.own):
        raise ValueError(
            f"the graph has tensors on {home}, so it can run only there, and in that device's "
            'runtime. Leave the options "device" and "runtime" out, or move the tensors to the CPU.'
        )
    return Target(runtime, own, home, options.get("freeze", False), options.get("strict", False))
