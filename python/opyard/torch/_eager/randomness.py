"""Random numbers on the device, which all come from a generator of PyTorch's.

A plugin with random kernels gets a seed from it for each call. For any other, PyTorch's CPU draws
from it, so the device gives the numbers that the CPU gives for the same seed.
"""

from typing import Any

import torch

from opyard.torch._eager.device import Device
from opyard.torch._support import CPU

_SEEDS = 2**63 - 1


def _generator_on(device: torch.device, state: torch.Tensor) -> torch.Generator:
    return torch.Generator(device).set_state(state)


class Randomness:
    def __init__(self, device: Device) -> None:
        class Generator(torch.Generator):
            """What torch.Generator(device) gives."""

            @property
            def device(self) -> torch.device:  # type: ignore[override]
                return in_torch

            def clone_state(self) -> torch.Generator:
                return Generator().set_state(self.get_state())

            def __reduce__(self) -> tuple[Any, ...]:
                return _generator_on, (in_torch, self.get_state())

        in_torch = device.in_torch
        self._runtime = device.runtime
        self.generator_class = Generator
        self.generator = Generator()
        self.generator.manual_seed(torch.initial_seed())

    def seed_runtime(self, generator: Any) -> None:
        seed = torch.randint(_SEEDS, (), generator=generator or self.generator, device=CPU)
        self._runtime.seed(int(seed))
