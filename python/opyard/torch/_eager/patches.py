"""Replaces the functions of PyTorch that would need an allocator or a generator in C++.

Several of them would otherwise crash. Each replacement passes other devices on to the original.
"""

from typing import Any

import torch

from opyard.torch._eager.device import KEY, Device
from opyard.torch._eager.memory import Memory
from opyard.torch._eager.module import DeviceModule
from opyard.torch._eager.randomness import Randomness
from opyard.torch._support import CPU, untraced


def _patch_storages(device: Device, memory: Memory) -> None:
    storages: Any = torch.UntypedStorage
    base: Any = torch._C.StorageBase

    @untraced
    def construct(cls: type, *args: Any, **kwargs: Any) -> Any:
        if not device.is_named_by(kwargs.get("device")):
            return base.__new__(cls, *args, **kwargs)
        if args and not isinstance(args[0], int):
            return storages(*args, device=CPU).to(device=device.in_torch)
        return memory.new_storage(args[0] if args else 0)

    def new(storage: Any) -> Any:
        return memory.new_storage(0)

    def resize(storage: Any, count: int) -> Any:
        memory.resize_storage(storage, count)
        return storage

    def swap_bytes(storage: Any, width: int) -> None:
        swapped = storage.cpu()
        swapped._byteswap(width)
        storage.copy_(swapped)

    def refuse_to_share(storage: Any, *args: Any) -> Any:
        raise RuntimeError(
            f"a tensor on {device.name} cannot go to another process. Send its .cpu() instead."
        )

    def replace(name: str, ours: Any) -> None:
        theirs = getattr(storages, name)

        @untraced
        def choose(storage: Any, *args: Any, **kwargs: Any) -> Any:
            return (ours if storage.device == device.in_torch else theirs)(storage, *args, **kwargs)

        setattr(storages, name, choose)

    storages.__new__ = staticmethod(construct)
    replace("new", new)
    replace("resize_", resize)
    replace("_byteswap", swap_bytes)
    replace("_share_fd_cpu_", refuse_to_share)
    replace("_share_filename_cpu_", refuse_to_share)


def _patch_printing(device: Device) -> None:
    """Formatting computes with a dozen operators, which the device need not have."""
    printing: Any = torch._tensor_str
    theirs = printing._tensor_str

    def format_elements(tensor: torch.Tensor, indent: int) -> Any:
        if device.holds(tensor):
            unexpanded = tuple(slice(None if stride else 1) for stride in tensor.stride())
            tensor = tensor[unexpanded].cpu().expand(tensor.shape)
        return theirs(tensor, indent)

    printing._tensor_str = format_elements


def _patch_generators(device: Device, randomness: Randomness) -> None:
    """The class itself cannot be changed, so this changes how it is called."""
    metaclass: Any = type(torch.Generator)
    theirs = metaclass.__call__

    @untraced
    def construct(cls: type, *args: Any, **kwargs: Any) -> Any:
        if cls is torch.Generator and device.is_named_by(args[0] if args else kwargs.get("device")):
            return randomness.generator_class()
        return theirs(cls, *args, **kwargs)

    metaclass.__call__ = construct


def _allow_parameters_to_move(device: Device) -> None:
    """Otherwise Module.to() makes new parameters, which unties weights and misses optimisers."""
    op = torch.ops.aten._has_compatible_shallow_copy_type.default

    def is_plain(tensor: torch.Tensor) -> bool:
        is_dense = tensor.layout == torch.strided and not (tensor.is_quantized or tensor.is_nested)
        is_wrapped = torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python)
        return is_dense and not is_wrapped and tensor.device in (CPU, device.in_torch)

    @untraced
    def can_take_data_of(tensor: torch.Tensor, other: torch.Tensor) -> bool:
        with torch._C.DisableTorchFunction():
            return (is_plain(tensor) and is_plain(other)) or bool(op.decompose(tensor, other))

    for key in (KEY, f"Autograd{KEY}"):
        device.implement(op, can_take_data_of, key)


def apply(device: Device, memory: Memory, randomness: Randomness, module: DeviceModule) -> None:
    _patch_storages(device, memory)
    _allow_parameters_to_move(device)
    _patch_printing(device)
    _patch_generators(device, randomness)
    for name, function in module._accelerator_functions().items():
        setattr(torch._C, f"_accelerator_{name}", function)
    # A driver copies from any memory, so a DataLoader's pinning need only succeed.
    device.implement(
        torch.ops.aten._pin_memory.default, untraced(lambda tensor, *_: tensor.clone()), "CPU"
    )
