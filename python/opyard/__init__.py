"""opyard routes operator calls to kernels, in plugins or in Python.

Importing it loads no plugin and next to nothing of the standard library, so its modules import what
they need inside the functions that need it.
"""

import os

from opyard._errors import (
    DataDependentError,
    ManifestError,
    NotFoundError,
    OpyardWarning,
    PluginError,
)

try:
    from opyard import _core
except ImportError as _error:
    from opyard import _errors

    _errors.advise_on_system_package(_error)
    raise

from opyard import _forks, _methods, _names, dialects
from opyard._abstract import AbstractContext, FakeMode, get_ctx
from opyard._autograd import (
    autograd_fallback,
    enable_grad,
    grad,
    inference_mode,
    is_grad_enabled,
    no_grad,
    set_autograd_fallback,
)
from opyard._core import (
    Namespace,
    Operator,
    OperatorGroup,
    SymInt,
    Tensor,
    bfloat16,
    bool,
    channels_last,
    channels_last_3d,
    contiguous_format,
    device,
    dtype,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    layout,
    memory_format,
    ops,
    preserve_format,
    strided,
    sym_max,
    sym_min,
    uint8,
)
from opyard._creation import from_dlpack, tensor
from opyard._custom_op import BackwardContext, CustomOp, custom_op
from opyard._delegate import Delegate
from opyard._devices import empty_cache, fallback_stats, memory_stats, synchronize
from opyard._graph import Graph, Node, Variable
from opyard._library import Library, Registration, fallthrough, impl_abstract
from opyard._patterns import bind_pattern_to_op
from opyard._program import Instance, load
from opyard._runtime import Finding, PluginInfo, Runtime, default_runtime

__version__ = _core.version

__all__ = [
    "AbstractContext",
    "BackwardContext",
    "CustomOp",
    "DataDependentError",
    "Delegate",
    "FakeMode",
    "Finding",
    "Graph",
    "Instance",
    "Library",
    "ManifestError",
    "Namespace",
    "Node",
    "NotFoundError",
    "Operator",
    "OperatorGroup",
    "OpyardWarning",
    "PluginError",
    "PluginInfo",
    "Registration",
    "Runtime",
    "SymInt",
    "Tensor",
    "Variable",
    "autograd_fallback",
    "bfloat16",
    "bind_pattern_to_op",
    "bool",
    "channels_last",
    "channels_last_3d",
    "contiguous_format",
    "custom_op",
    "default_runtime",
    "device",
    "dialects",
    "dtype",
    "empty_cache",
    "enable_grad",
    "fallback_stats",
    "fallthrough",
    "float16",
    "float32",
    "float64",
    "from_dlpack",
    "get_ctx",
    "get_include",
    "grad",
    "impl_abstract",
    "inference_mode",
    "int8",
    "int16",
    "int32",
    "int64",
    "is_grad_enabled",
    "layout",
    "load",
    "memory_format",
    "memory_stats",
    "no_grad",
    "ops",
    "preserve_format",
    "set_autograd_fallback",
    "strided",
    "sym_max",
    "sym_min",
    "synchronize",
    "tensor",
    "uint8",
]

_forks.install()
_methods.install()
_names.install()


def __getattr__(name: str) -> object:
    if name != "torch":
        raise AttributeError(f"module 'opyard' has no attribute {name!r}")
    import importlib

    return importlib.import_module("opyard.torch")


def get_include() -> str:
    """The folder to give a compiler with -I, for <opyard/plugin.h> and the other headers."""
    return os.path.join(os.path.dirname(__file__), "include")  # noqa: PTH118, PTH120
