"""What the eager device and the compiler's backend both need to know of PyTorch."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from opyard import _core

try:
    import torch
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ModuleNotFoundError(
        "opyard.torch needs PyTorch. Install it with: pip install torch", name="torch"
    ) from None

TESTED_VERSIONS = ("2.14",)

CPU = torch.device("cpu")
DTYPES = {
    getattr(torch, name): value
    for name, value in vars(_core).items()
    if isinstance(value, _core.dtype)
}

Function = TypeVar("Function", bound=Callable[..., Any])


@contextlib.contextmanager
def naming_the_version(action: str) -> Iterator[None]:
    """This package uses PyTorch's private functions, so a failure may be another version's."""
    try:
        yield
    except Exception as error:
        if ".".join(torch.__version__.split(".")[:2]) in TESTED_VERSIONS:
            raise
        raise RuntimeError(
            f"{action} failed under PyTorch {torch.__version__}, and this opyard is tested only "
            f"with {' and '.join(TESTED_VERSIONS)}. The failure was {type(error).__name__}: {error}"
        ) from error


@functools.cache
def connect() -> None:
    """Lets the native module read and make PyTorch's tensors."""
    _core.torch_connect(torch.Tensor)


def untraced(function: Function) -> Function:
    """Keeps Dynamo from compiling a function that eager code calls, at no cost for each call."""
    frames: Any = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function


def _plain_schema(text: str) -> str:
    return text.replace("SymInt", "int")


def in_opyard(session: _core.Session, name: str) -> Any:
    """The operator that is called "aten::add.Tensor"."""
    return functools.reduce(getattr, re.split(r"::|\.", name), _core.node_for(session, ""))


def in_pytorch(name: str) -> Any:
    """The same in PyTorch, or None. "default" may be left out."""
    if not torch._C._dispatch_has_kernel(name.removesuffix(".default")):
        return None
    path = re.split(r"::|\.", name if "." in name else f"{name}.default")
    return functools.reduce(getattr, path, torch.ops)


def counterpart(session: _core.Session, op: Any) -> str | None:
    """The name of opyard's operator that has the name and the schema of PyTorch's."""
    name = f"{op._schema.name}.{op._overloadname}"
    if name not in session.operators(op.name()):
        return None
    ours = in_opyard(session, name).schema
    return name if _plain_schema(ours) == _plain_schema(str(op._schema)) else None


class OutOfRangeError(IndexError, RuntimeError):
    """PyTorch raises one or the other for an index, depending on the operator."""


def as_pytorch_error(error: BaseException) -> BaseException:
    """The class that PyTorch's own kernels would raise, which is what its users catch."""
    classes: dict[type, type[Exception]] = {
        ValueError: RuntimeError,
        TypeError: RuntimeError,
        IndexError: OutOfRangeError,
        MemoryError: torch.OutOfMemoryError,
    }
    wanted = classes.get(type(error))
    return error if wanted is None else wanted(*error.args).with_traceback(error.__traceback__)
