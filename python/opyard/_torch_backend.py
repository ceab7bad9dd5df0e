"""The entry point of `torch.compile(model, backend="opyard")`.

It lies outside opyard.torch, whose import registers the backend: PyTorch registers what it has
loaded from an entry point, and refuses a name that is taken by then.
"""

import importlib
from collections.abc import Callable
from typing import Any


def opyard_backend(graph: Any, example_inputs: list[Any], **settings: Any) -> Callable[..., Any]:
    backend = importlib.import_module("opyard.torch._compile.backend")
    compiled: Callable[..., Any] = backend.compile_graph(graph, example_inputs, **settings)
    return compiled
