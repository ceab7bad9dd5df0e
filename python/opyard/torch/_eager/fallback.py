"""Runs a call on PyTorch's CPU, over copies, under the plugin's `cpu_fallback` policy."""

from typing import Any

import torch

from opyard.torch._arguments import map_tensors, parameters_of, tensors_in
from opyard.torch._eager.device import Device
from opyard.torch._eager.memory import Memory, bytes_between, over, reach, with_signs_of
from opyard.torch._support import CPU

_ALIGNMENT = 64
_CPU_AUTOCAST = torch._C.DispatchKey.AutocastCPU
# The batch norms write to these without saying so in their schemas.
_WRITTEN_UNDECLARED = ("running_mean", "running_var")


def _byte_range(tensor: torch.Tensor) -> tuple[int, int]:
    start = int(tensor.storage_offset()) * tensor.itemsize
    return start, start + reach(tensor.shape, tensor.stride()) * tensor.itemsize


class _Mirror:
    """Copies of one call's tensors on the CPU, which share memory where the originals do."""

    def __init__(self, device: Device, memory: Memory, tensors: list[torch.Tensor]) -> None:
        self._device = device
        self._memory = memory
        self._twins: dict[int, torch.Tensor] = {}
        self._originals: dict[int, torch.Tensor] = {}
        # For each storage on the CPU: that on the device, and where in it the copy starts.
        self._windows: dict[int, tuple[torch.UntypedStorage, int]] = {}
        self.to_host = self.to_device = 0
        groups: dict[int, list[torch.Tensor]] = {}
        for tensor in filter(device.holds, tensors):
            key = tensor.untyped_storage()._cdata if tensor.numel() else id(tensor)
            groups.setdefault(key, []).append(tensor)
        for group in groups.values():
            self._download(group)

    def _download(self, group: list[torch.Tensor]) -> None:
        storage = group[0].untyped_storage()
        starts, ends = zip(*map(_byte_range, group), strict=True)
        start = min(starts) - min(starts) % _ALIGNMENT
        window = torch.empty(max(ends) - start, dtype=torch.uint8, device=CPU)
        if group[0].numel():
            self._memory.copy(window, bytes_between(storage, start, max(ends)))
            self._windows[window.untyped_storage()._cdata] = (storage, start)
            self.to_host += window.numel()
        for tensor, first in zip(group, starts, strict=True):
            offset = (first - start) // tensor.itemsize
            twin = over(
                window.untyped_storage(), tensor.dtype, offset, tensor.shape, tensor.stride()
            )
            twin = self._twins.setdefault(id(tensor), with_signs_of(tensor, twin))
            self._originals[id(twin)] = tensor

    def on_cpu(self, tensor: torch.Tensor) -> torch.Tensor:
        return self._twins.get(id(tensor), tensor)

    def write_back(self, tensor: torch.Tensor) -> None:
        if id(tensor) in self._twins:
            self._memory.assign(tensor, self._twins[id(tensor)])
            self.to_device += tensor.nbytes

    def view_on_device(self, result: torch.Tensor) -> torch.Tensor:
        """For a result that the schema says is an argument, or a view of one."""
        if id(result) in self._originals:
            return self._originals[id(result)]
        if result.untyped_storage()._cdata not in self._windows:
            return self.copy_on_device(result)
        storage, start = self._windows[result.untyped_storage()._cdata]
        offset = start // result.itemsize + int(result.storage_offset())
        return with_signs_of(
            result, over(storage, result.dtype, offset, result.shape, result.stride())
        )

    def copy_on_device(self, result: torch.Tensor) -> torch.Tensor:
        if result.layout != torch.strided or result.is_quantized or result.is_nested:
            raise NotImplementedError(
                f"{self._device.name} holds only dense tensors, not sparse, quantised or nested "
                "ones. Move the arguments to the CPU, or give a TransformerEncoder "
                "enable_nested_tensor=False."
            )
        if result._is_zerotensor():
            result = result.clone()
        stored = self._memory.allocate(result.shape, result.stride(), result.dtype)
        start, end = _byte_range(result)
        self._memory.copy(
            bytes_between(stored.untyped_storage(), 0, end - start),
            bytes_between(result.untyped_storage(), start, end),
        )
        self.to_device += end - start
        return with_signs_of(result, stored)


def _as_tensor(number: complex, others: list[torch.Tensor]) -> torch.Tensor:
    """PyTorch hands a kernel the `2` of `x % 2` as a number, but takes only a tensor back."""
    dtype = torch.result_type(others[0], number) if others else None
    exact = torch.float64 if isinstance(number, float) else None
    return torch.tensor(number, dtype=exact, device=CPU).to(dtype or CPU)


def _autocast_for(device: Device, op: Any) -> Any:
    """A custom operator's rule for the CPU serves the device too. Others have been cast by now."""
    has_rule = op.namespace != "aten" and op.has_kernel_for_dispatch_key(_CPU_AUTOCAST)
    if has_rule and torch.is_autocast_enabled(device.name):
        return torch.autocast("cpu", torch.get_autocast_dtype(device.name))
    return torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(_CPU_AUTOCAST))


def run_on_cpu(device: Device, memory: Memory, op: Any, arguments: dict[str, Any]) -> Any:
    parameters = parameters_of(op)
    device.is_named_by(arguments.get("device"))
    device.count_fallback(op.name())
    tensors = list(tensors_in(list(arguments.values())))
    mirror = _Mirror(device, memory, tensors)
    takes_numbers = torch._C._should_allow_numbers_as_tensors(op._opname)

    def on_cpu(name: str, value: Any) -> Any:
        if isinstance(value, torch.device):
            return CPU if device.is_named_by(value) else value
        if isinstance(value, int | float | complex) and str(parameters[name].real_type) == "Tensor":
            return value if takes_numbers else _as_tensor(value, tensors)
        return map_tensors(mirror.on_cpu, value)

    with _autocast_for(device, op):
        results = op._op(**{name: on_cpu(name, value) for name, value in arguments.items()})
    for name, value in arguments.items():
        alias = parameters[name].alias_info
        is_undeclared = op.namespace == "aten" and name in _WRITTEN_UNDECLARED
        if is_undeclared or (alias is not None and alias.is_write):
            map_tensors(mirror.write_back, value)
    described = op._schema.returns
    moved = [
        map_tensors(mirror.view_on_device if each.alias_info else mirror.copy_on_device, result)
        for each, result in zip(
            described, results if len(described) > 1 else [results], strict=False
        )
    ]
    device.count_fallback(op.name(), 0, mirror.to_host, mirror.to_device)
    return tuple(moved) if len(moved) > 1 else next(iter(moved), None)
