"""The operators that allocate, resize, view and copy, for every dtype that PyTorch has."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from opyard import _core
from opyard.torch._eager.device import Device
from opyard.torch._support import CPU, DTYPES, as_pytorch_error, untraced

aten: Any = torch.ops.aten
_CPU_KEY = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)


def _cpu_kernel(op: Any) -> Any:
    return functools.partial(op._handle.redispatch_boxed, _CPU_KEY)


# PyTorch's CPU kernels for these change only a tensor's description, and never read its memory.
_ONLY_DESCRIBING = (
    aten._reshape_alias.default,
    aten.as_strided.default,
    aten.is_set_to.default,
    aten.set_.source_Storage,
    aten.set_.source_Tensor,
    aten.unfold.default,
    aten.view.default,
    aten.view_as_complex.default,
    aten.view_as_real.default,
)
_set_storage = _cpu_kernel(aten.set_.source_Storage_storage_offset)
_general_to_copy = _cpu_kernel(aten._to_copy.default)


def reach(size: Sequence[int], stride: Sequence[int]) -> int:
    """How many elements lie from a tensor's first to its last."""
    return 0 if 0 in size else 1 + sum((n - 1) * s for n, s in zip(size, stride, strict=True))


def _strides(size: Sequence[int], memory_format: torch.memory_format | None) -> Sequence[int]:
    return torch.empty(size, device="meta", memory_format=memory_format).stride()


def over(
    storage: torch.UntypedStorage,
    dtype: torch.dtype,
    offset: int,
    size: Sequence[int],
    stride: Sequence[int],
) -> torch.Tensor:
    """A plain tensor in a storage on the CPU or the device."""
    if storage.device == CPU:
        tensor = torch.empty(0, dtype=dtype, device=CPU)
    else:
        tensor = torch._C._acc.create_empty_tensor((0,), dtype)
    _set_storage(tensor, storage, offset, size, stride)
    return tensor


def bytes_between(storage: torch.UntypedStorage, start: int, end: int) -> torch.Tensor:
    return over(storage, torch.uint8, start, [end - start], [1])


def _bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    """Each element becomes a row of bytes."""
    width = tensor.itemsize
    strides = [stride * width for stride in tensor.stride()]
    offset = int(tensor.storage_offset()) * width
    return over(
        tensor.untyped_storage(), torch.uint8, offset, [*tensor.shape, width], [*strides, 1]
    )


def with_signs_of(model: torch.Tensor, tensor: torch.Tensor) -> torch.Tensor:
    """A view that is negated and conjugated lazily if the model is."""
    tensor = torch._neg_view(tensor) if model.is_neg() else tensor
    return tensor.conj() if model.is_conj() else tensor


class Memory:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._copy = _core.torch_kernel(device.session, "aten::copy_", self._copy_any_dtype)
        self._cast = _core.torch_kernel(device.session, "aten::_to_copy", self._cast_any_dtype)

    def kernels(self) -> dict[Any, Any]:
        return {op: _cpu_kernel(op) for op in _ONLY_DESCRIBING} | {
            aten._lazy_clone.default: torch.Tensor.clone,
            aten._to_copy.default: self.to_copy,
            aten.copy_.default: self.copy,
            aten.empty.memory_format: self.empty,
            aten.empty_strided.default: self.empty_strided,
            aten.record_stream.default: untraced(lambda tensor, stream: None),
            aten.resize_.default: self.resize,
            aten.set_.default: self.set_empty,
            aten.set_.source_Storage_storage_offset: self.set_storage,
        }

    def allocate(
        self, size: Sequence[int], stride: Sequence[int], dtype: torch.dtype
    ) -> torch.Tensor:
        """Without strides, it is contiguous."""
        if dtype not in DTYPES:
            stride = stride or _strides(size, None)
            storage = self.new_storage(reach(size, stride) * dtype.itemsize)
            return over(storage, dtype, 0, size, stride)
        try:
            made: torch.Tensor = _core.torch_empty(
                self._device.session, size, stride, DTYPES[dtype]
            )
        except Exception as error:
            raise as_pytorch_error(error) from None
        return made

    def new_storage(self, count: int) -> torch.UntypedStorage:
        return self.allocate([count], (), torch.uint8).untyped_storage()

    @untraced
    def empty(
        self, size: Sequence[int], memory_format: torch.memory_format | None = None, **options: Any
    ) -> torch.Tensor:
        is_plain = memory_format in (None, torch.contiguous_format)
        return self.empty_strided(
            size, () if is_plain else _strides(size, memory_format), **options
        )

    @untraced
    def empty_strided(
        self,
        size: Sequence[int],
        stride: Sequence[int],
        dtype: torch.dtype | None = None,
        layout: torch.layout | None = None,
        device: torch.device | None = None,
        pin_memory: bool | None = None,
    ) -> torch.Tensor:
        if device != self._device.in_torch:
            self._device.require(device)
        if pin_memory:
            raise RuntimeError(f"only CPU memory can be pinned, not that of {device}.")
        return self.allocate(size, stride, dtype or torch.get_default_dtype())

    def resize_storage(self, storage: torch.UntypedStorage, count: int) -> None:
        """All tensors in the storage follow it."""
        new = self.new_storage(count)
        kept = min(count, storage.nbytes())
        self._copy(bytes_between(new, 0, kept), bytes_between(storage, 0, kept))
        # PyTorch swaps only with an empty storage.
        storage._swap_data_ptr_(self.new_storage(0))  # type: ignore[attr-defined]
        storage._swap_data_ptr_(new)  # type: ignore[attr-defined]

    @untraced
    def set_storage(
        self,
        tensor: torch.Tensor,
        storage: torch.UntypedStorage,
        offset: int,
        size: Sequence[int],
        stride: Sequence[int] = (),
    ) -> torch.Tensor:
        stride = stride or _strides(size, None)
        needed = (offset + reach(size, stride)) * tensor.itemsize
        if 0 not in size and needed > storage.nbytes() and storage.device == tensor.device:
            self.resize_storage(storage, needed)
        _set_storage(tensor, storage, offset, size, stride)
        return tensor

    @untraced
    def set_empty(self, tensor: torch.Tensor) -> torch.Tensor:
        return self.set_storage(tensor, self.new_storage(0), 0, [0])

    def _reshape(self, tensor: torch.Tensor, size: Sequence[int], stride: Sequence[int]) -> None:
        self.set_storage(
            tensor, tensor.untyped_storage(), int(tensor.storage_offset()), size, stride
        )

    @untraced
    def resize(
        self,
        tensor: torch.Tensor,
        size: Sequence[int],
        memory_format: torch.memory_format | None = None,
    ) -> torch.Tensor:
        if memory_format is not None or list(tensor.shape) != list(size):
            self._reshape(tensor, size, _strides(size, memory_format))
        return tensor

    @untraced
    def assign(self, tensor: torch.Tensor, value: torch.Tensor) -> None:
        """For an `out` argument, which takes the value's shape too."""
        if tensor.shape != value.shape:
            self._reshape(tensor, value.shape, value.stride())
        self.copy(tensor, value)

    @untraced
    def copy(self, to: torch.Tensor, source: Any, non_blocking: bool = False) -> torch.Tensor:
        if isinstance(source, torch.Tensor) and source.is_neg() != to.is_neg():
            return self._copy_any_dtype(None, [to, source], {})
        self._copy(to, source)
        return to

    @untraced
    def _copy_any_dtype(
        self, error: BaseException | None, args: list[Any], _: dict[str, Any]
    ) -> torch.Tensor:
        """Moves the elements as bytes, and leaves all else to PyTorch's CPU."""
        if error is not None:
            raise as_pytorch_error(error) from None
        to, source = args[0], torch.as_tensor(args[1], device=getattr(args[1], "device", CPU))
        if source._is_zerotensor():
            source = source.clone()
        if source.is_neg() != to.is_neg() or (source.dtype, source.is_conj()) != (
            to.dtype,
            to.is_conj(),
        ):
            source = self._converted(source, to)
        self._copy(_bytes_of(to), _bytes_of(source))
        return to  # type: ignore[no-any-return]

    def _converted(self, source: torch.Tensor, model: torch.Tensor) -> torch.Tensor:
        """On the CPU, and stored as the model is."""
        if self._device.holds(source):
            if self._device.holds(model):
                self._device.count_fallback("aten::copy_", 1, source.nbytes, model.nbytes)
            stored = torch.empty(source.shape, dtype=source.dtype, device=CPU)
            self._copy(_bytes_of(stored), _bytes_of(source))
            source = with_signs_of(source, stored)
        converted = torch.empty(source.shape, dtype=model.dtype, device=CPU)
        with_signs_of(model, converted).copy_(source)
        return converted

    @untraced
    def to_copy(self, source: Any, non_blocking: bool = False, **options: Any) -> torch.Tensor:
        # PyTorch would ask for pinned memory unless the copy blocks.
        here = self._device.in_torch
        stays = source.device == here and options.get("device", here) == here
        if stays and options.get("layout", torch.strided) == torch.strided and not source.is_neg():
            kept = {key: options[key] for key in ("dtype", "memory_format") if key in options}
            return self._cast(source, **kept)  # type: ignore[no-any-return]
        return _general_to_copy(source, **options)  # type: ignore[no-any-return]

    @untraced
    def _cast_any_dtype(
        self, error: BaseException | None, args: list[Any], options: dict[str, Any]
    ) -> Any:
        if error is not None:
            raise as_pytorch_error(error) from None
        return _general_to_copy(*args, **options)
