"""Claims PyTorch's one place for a device of somebody else's."""

import itertools
import re
import threading

import torch
from torch.utils import backend_registration

from opyard import _core
from opyard._runtime import Runtime, default_runtime
from opyard.torch._eager import autocast, composites, patches
from opyard.torch._eager.device import KEY, Device
from opyard.torch._eager.memory import Memory
from opyard.torch._eager.module import DeviceModule
from opyard.torch._eager.operators import Operators
from opyard.torch._eager.randomness import Randomness
from opyard.torch._support import connect, naming_the_version, untraced

_lock = threading.Lock()
_bind_operators = None


def _require_free_name(name: str, device: str) -> None:
    advice = f'Choose another, as in register_device("npu", device="{device}").'
    if not re.fullmatch("[a-z_]+", name):
        raise ValueError(
            f"a device's name in PyTorch has only lower-case letters and _, not {name!r}. {advice}"
        )
    taken = ("hip", "hpu", "lazy", "privateuseone")
    attributes = ((torch, name), (torch.Tensor, name), (torch.Tensor, f"is_{name}"))
    if name in taken or any(itertools.starmap(hasattr, attributes)):
        raise ValueError(f'PyTorch already uses the name "{name}". {advice}')


def _require_free_place() -> None:
    holder = torch._C._get_privateuse1_backend_name()
    if holder != "privateuseone":
        raise RuntimeError(
            f'PyTorch has room for one added device, and "{holder}" has taken it. Use a process '
            "for each device. If a package registers it when torch is imported, set "
            "TORCH_DEVICE_BACKEND_AUTOLOAD=0."
        )


def _claim(name: str) -> None:
    class Guard(torch._C._acc.DeviceGuard):
        type_ = _core.torch_guard_method(torch._C._autograd.DeviceType.PrivateUse1)

        def __dir__(self) -> list[str]:
            return []  # only PyTorch may look that method up, and no inspector

    backend_registration.rename_privateuse1_backend(name)
    backend_registration.generate_methods_for_privateuse1_backend(for_storage=True)
    torch._C._acc.register_python_privateuseone_hook(backend_registration._DummyPrivateUse1Hook())
    torch._C._acc.register_python_privateuseone_device_guard(Guard())


def _register(name: str, runtime: Runtime, own: _core.device) -> None:
    global _bind_operators
    connect()
    _claim(name)
    device = Device(name, runtime, own)
    _core.torch_use_device(device.session, own)
    memory = Memory(device)
    randomness = Randomness(device)
    module = DeviceModule(device, randomness)
    torch._register_device_module(name, module)
    _core.torch_prepare_kernels(
        untraced(lambda: torch.get_default_dtype() is torch.float32), memory.assign
    )
    lacking = {op: kernel for op, kernel in composites.KERNELS.items() if not device.computes(op)}
    fixed = memory.kernels() | lacking
    for op, kernel in fixed.items():
        device.implement(op, kernel)
    operators = Operators(device, memory, randomness)
    operators.bind(fixed)
    device.library("_").fallback(operators.serve_any, KEY)
    autocast.register(device)
    patches.apply(device, memory, randomness, module)
    Device.registered = device
    _bind_operators = lambda: operators.bind(fixed)  # noqa: E731


def register_device(
    name: str, runtime: Runtime | None = None, *, device: str | None = None
) -> torch.device:
    """Makes a plugin's device a device of PyTorch's, so that `tensor.to(name)` works.

    `device` is the one in opyard, such as "cuda:1", if that is not `name`. A process can register
    one device, for good. Calling this again binds the operators that were defined meanwhile.
    """
    runtime = runtime or default_runtime()
    own = _core.describe_device(runtime._session, device or name)[0]
    if own.type in ("cpu", "meta"):
        raise ValueError(
            f"PyTorch has its own {own.type}. Name a device that a plugin adds, or use "
            'torch.compile(model, backend="opyard") to run on opyard\'s cpu.'
        )
    with _lock:
        known = Device.registered
        if known is None or (known.name, known.runtime, known.own) != (name, runtime, own):
            _require_free_place()
            _require_free_name(name, device or name)
        with naming_the_version("register_device()"):
            if _bind_operators is None:
                _register(name, runtime, own)
            else:
                _bind_operators()
    return torch.device(name, 0)
