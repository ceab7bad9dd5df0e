"""Keeps a PyTorch tensor's memory alive under an array, which nothing checks before it is read."""

import ctypes
import importlib
import weakref
from typing import Any

_owners: weakref.WeakValueDictionary[tuple[int, int], Any] = weakref.WeakValueDictionary()


def owner_of(storage: Any) -> object:
    """The new owner of the memory of a torch.UntypedStorage, which then only refers to it.

    As after PyTorch's own numpy(), the storage can no longer be resized.
    """
    if storage.is_shared():  # it stays where it is, and PyTorch knows that only as its owner
        return None
    if storage.device.type != "cpu":  # the swap below would make it a CPU storage
        return None
    address, size = storage.data_ptr(), storage.nbytes()
    owner = _owners.get((address, size))
    if owner is not None:
        return owner
    if not hasattr(storage, "_swap_data_ptr_"):
        raise BufferError(
            "the tensor lies in a PyTorch tensor's memory, which this version of PyTorch could "
            "free under an array. Export its .clone(), or upgrade PyTorch."
        )
    torch = importlib.import_module("torch")
    memory: Any = (ctypes.c_byte * size).from_address(address)
    memory.allocation = torch.frombuffer(memory, dtype=torch.uint8).untyped_storage()
    # Both have the same address, so a thread that is reading the tensor notices nothing.
    storage._swap_data_ptr_(memory.allocation)
    _owners[address, size] = memory
    return memory
