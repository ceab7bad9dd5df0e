"""Pickles tensors. Stored pickles name the functions that rebuild them, so those must stay."""

from __future__ import annotations

from opyard import _autograd, _core, _runtime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def reduce(tensor: _core.Tensor) -> tuple[Any, ...]:
    if tensor.is_fake:
        raise TypeError("a fake tensor cannot be pickled. Pickle its shape and dtype.")
    if not tensor.is_leaf:
        _autograd.refuse_to_cut_off(tensor, "pickling")
    device, requires_grad = tensor.device, tensor.requires_grad
    if device.type == "meta":
        return rebuild_meta, (tensor.shape, tensor.dtype, requires_grad)
    values = tensor.detach() if requires_grad else tensor
    packed = _core.pack_tensor(values if device.type == "cpu" else values.cpu())
    return rebuild, (packed, str(device), requires_grad)


def rebuild(
    packed: tuple[bytes, tuple[int, ...], int, int, int], device: str, requires_grad: bool
) -> _core.Tensor:
    tensor = _core.unpack_tensor(*packed)
    if device != "cpu":
        tensor = tensor.to(device)
    return tensor.requires_grad_() if requires_grad else tensor


def rebuild_meta(shape: tuple[int, ...], dtype: _core.dtype, requires_grad: bool) -> _core.Tensor:
    aten = _runtime.default_runtime().ops.aten
    tensor: _core.Tensor = aten.empty(shape, dtype=dtype, device="meta")
    return tensor.requires_grad_() if requires_grad else tensor
