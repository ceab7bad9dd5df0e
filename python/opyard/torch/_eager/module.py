"""`torch.npu`, or whatever the device is called: the counterpart of `torch.cuda`."""

import contextlib
import functools
import time
import types
from collections.abc import Callable
from typing import Any

import torch

from opyard import _core
from opyard.torch._eager.device import Device
from opyard.torch._eager.randomness import Randomness

Where = torch.device | str | int | None


class _Event:
    """With one queue, an event is a moment at which all earlier work had ended."""

    def __init__(self, synchronize: Callable[[], None], enable_timing: bool = False) -> None:
        self.synchronize = synchronize
        self._is_timed = enable_timing
        self._seconds: float | None = None

    def record(self, stream: torch.Stream | None = None) -> None:
        if self._is_timed:
            self.synchronize()
            self._seconds = time.perf_counter()

    def wait(self, stream: torch.Stream | None = None) -> None:
        """Later work waits in any case."""

    def query(self) -> bool:
        self.synchronize()
        return True

    def elapsed_time(self, end: "_Event") -> float:
        if self._seconds is None or end._seconds is None:
            raise ValueError("both events need enable_timing=True, and must have been recorded.")
        return (end._seconds - self._seconds) * 1000


class DeviceModule(types.ModuleType):
    """The functions of `torch.cuda` that make sense for one device with one queue."""

    Stream = torch.Stream
    _initialized = True  # without this, a checkpoint would not restore the random state

    def __init__(self, device: Device, randomness: Randomness) -> None:
        super().__init__(f"torch.{device.name}", type(self).__doc__)
        self._device = device
        self._generator = randomness.generator
        self.default_generators = (randomness.generator,)
        self.Event = functools.partial(_Event, self.synchronize)

    def is_available(self) -> bool:
        return True

    def is_initialized(self) -> bool:
        return True

    def _is_in_bad_fork(self) -> bool:
        return False

    def device_count(self) -> int:
        return 1

    def current_device(self) -> int:
        return 0

    def set_device(self, device: Where) -> None:
        if device != -1:  # PyTorch's word for no change
            self._device.require(device)

    def device(self, device: Where) -> contextlib.AbstractContextManager[None]:
        self.set_device(device)
        return contextlib.nullcontext()

    def _describe(self, device: Where) -> tuple[str, int]:
        self._device.require(device)
        return _core.describe_device(self._device.session, self._device.own)[1:]

    def get_device_name(self, device: Where = None) -> str:
        return self._describe(device)[0]

    def get_device_properties(self, device: Where = None) -> types.SimpleNamespace:
        name, total_memory = self._describe(device)
        return types.SimpleNamespace(name=name, total_memory=total_memory)

    def get_amp_supported_dtype(self) -> list[torch.dtype]:
        return [torch.float16, torch.bfloat16]

    def is_bf16_supported(self) -> bool:
        return True

    def current_stream(self, device: Where = None) -> torch.Stream:
        self._device.require(device)
        return torch.accelerator.current_stream()

    def stream(self, stream: torch.Stream | None) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def synchronize(self, device: Where = None) -> None:
        """Waits for all work on the device, and raises any error that it met."""
        self._device.require(device)
        self._device.runtime.synchronize(self._device.own)

    def manual_seed(self, seed: int) -> None:
        self._generator.manual_seed(seed)

    manual_seed_all = manual_seed

    def seed(self) -> None:
        self._generator.seed()

    seed_all = seed

    def initial_seed(self) -> int:
        return self._generator.initial_seed()

    def get_rng_state(self, device: Where = None) -> torch.Tensor:
        self._device.require(device)
        return self._generator.get_state()

    def set_rng_state(self, state: torch.Tensor, device: Where = None) -> None:
        self._device.require(device)
        self._generator.set_state(state.cpu())

    def memory_stats(self, device: Where = None) -> dict[str, int]:
        """Under the names that `torch.cuda.memory_stats` has."""
        self._device.require(device)
        stats = self._device.runtime.memory_stats(self._device.own)
        return {
            "allocated_bytes.all.current": stats["used_bytes"],
            "allocated_bytes.all.peak": stats["peak_used_bytes"],
            "allocation.all.allocated": stats["allocations"],
            "num_alloc_retries": stats["retries"],
            "num_device_alloc": stats["driver_allocations"],
            "reserved_bytes.all.current": stats["used_bytes"] + stats["cached_bytes"],
            "reserved_bytes.all.peak": stats["peak_held_bytes"],
        }

    def memory_allocated(self, device: Where = None) -> int:
        return self.memory_stats(device)["allocated_bytes.all.current"]

    def max_memory_allocated(self, device: Where = None) -> int:
        return self.memory_stats(device)["allocated_bytes.all.peak"]

    def memory_reserved(self, device: Where = None) -> int:
        return self.memory_stats(device)["reserved_bytes.all.current"]

    def max_memory_reserved(self, device: Where = None) -> int:
        return self.memory_stats(device)["reserved_bytes.all.peak"]

    def mem_get_info(self, device: Where = None) -> tuple[int, int]:
        """The bytes that this process does not hold, and those that the device has."""
        total = self._describe(device)[1]
        if total == 0:
            raise NotImplementedError(
                f"the driver of {self._device.name} does not say how much memory it has. "
                "It would do so in its `describe` function."
            )
        return max(total - self.memory_reserved(), 0), total

    def reset_peak_memory_stats(self, device: Where = None) -> None:
        self._device.require(device)
        _core.reset_memory_peaks(self._device.session, self._device.own)

    def empty_cache(self) -> None:
        self._device.runtime.empty_cache(self._device.own)

    def fallback_stats(self) -> dict[str, dict[str, int]]:
        """For each operator that has run on the CPU, be it opyard's or PyTorch's."""
        return self._device.runtime.fallback_stats(self._device.own)

    def _accelerator_functions(self) -> dict[str, Any]:
        """What `torch.accelerator` would ask of a backend in C++."""

        def exchange_device(index: int) -> int:
            self.set_device(index)
            return 0

        def default_generator(index: int) -> torch.Generator:
            self.set_device(index)
            return self._generator

        return {
            "emptyCache": self.empty_cache,
            "emptyHostCache": lambda: None,
            "exchangeDevice": exchange_device,
            "getDefaultGenerator": default_generator,
            "getDeviceStats": self.memory_stats,
            "getMemoryInfo": self.mem_get_info,
            "isAllocatorInitialized": self.is_initialized,
            "resetPeakStats": self.reset_peak_memory_stats,
            "setDeviceIndex": self.set_device,
            "synchronizeDevice": self.synchronize,
        }
