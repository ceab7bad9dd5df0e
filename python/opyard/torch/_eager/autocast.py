"""torch.autocast on the device, which casts the operators that it casts on CUDA."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from opyard.torch._arguments import by_name, map_tensors, parameters_of, tensors_in
from opyard.torch._eager.device import KEY, Device
from opyard.torch._support import in_pytorch, untraced

_KEY = f"Autocast{KEY}"
_KEYS = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, _KEY))

# PyTorch tells which overloads CUDA casts, but not how. Those not named here get float32.
_NARROWED = frozenset(
    """_convolution _scaled_dot_product_flash_attention _thnn_fused_gru_cell _thnn_fused_lstm_cell
    addbmm addmm addmv addr baddbmm bmm chain_matmul conv1d conv2d conv3d conv_tbc conv_transpose1d
    conv_transpose2d conv_transpose3d convolution einsum gru_cell linalg_multi_dot linalg_vecdot
    linear lstm_cell matmul mm mv prelu rnn_relu_cell rnn_tanh_cell scaled_dot_product_attention
    """.split()  # noqa: SIM905
)
_PROMOTED = frozenset(
    """addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put scatter_add tensordot vdot
    """.split()  # noqa: SIM905
)


def _kernel(device: Device, op: Any) -> Callable[..., Any]:
    def is_cast(tensor: torch.Tensor) -> bool:
        return tensor.is_floating_point() and tensor.dtype != torch.float64 and device.holds(tensor)

    def cast(dtype: torch.dtype, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(dtype) if is_cast(tensor) else tensor

    def wanted_dtype(args: tuple[Any, ...]) -> torch.dtype:
        narrow = torch.get_autocast_dtype(device.name)
        if op._opname in _PROMOTED:
            are_narrow = all(each.dtype == narrow for each in filter(is_cast, tensors_in(args)))
            return narrow if are_narrow else torch.float32
        return narrow if op._opname in _NARROWED else torch.float32

    @untraced
    def cast_arguments(*args: Any, **kwargs: Any) -> Any:
        with torch._C._ExcludeDispatchKeyGuard(_KEYS):
            return op(*map_tensors(functools.partial(cast, wanted_dtype(args)), args), **kwargs)

    @untraced
    def ask_for_float32(*args: Any, **kwargs: Any) -> Any:
        arguments = by_name(op, args, kwargs)
        if is_cast(args[0]) and arguments.get("dtype") is None:
            arguments["dtype"] = torch.float32
        with torch._C._ExcludeDispatchKeyGuard(_KEYS):
            return op._op(**arguments)

    return ask_for_float32 if "dtype" in parameters_of(op) else cast_arguments


def register(device: Device) -> None:
    device.library("_").fallback(torch.library.fallthrough_kernel, _KEY)
    for name in torch._C._dispatch_get_registrations_for_dispatch_key("AutocastCUDA"):
        if name.startswith("aten::") and "cudnn" not in name:
            op = in_pytorch(name)
            device.implement(op, _kernel(device, op), _KEY)
