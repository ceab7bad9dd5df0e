"""What PyTorch's functions do with an opyard.Tensor among their arguments."""

import importlib
from collections.abc import Callable
from typing import Any

from opyard._core import Tensor


def _writes_in_place(name: str) -> bool:
    if name.startswith("__"):
        return name.startswith("__i") or name == "__setitem__"
    return name.endswith("_")


def call(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Serves `torch_tensor += tensor` and its kin, which would otherwise only rebind the name.

    For `torch_tensor + tensor`, NotImplemented leads on to opyard's operator.
    """
    torch = importlib.import_module("torch")
    name = getattr(function, "__name__", "")
    if not (_writes_in_place(name) and args and isinstance(args[0], torch.Tensor)):
        return NotImplemented

    def shared(value: Any) -> Any:
        return torch.from_dlpack(value) if isinstance(value, Tensor) else value

    return function(*map(shared, args), **{key: shared(value) for key, value in kwargs.items()})
