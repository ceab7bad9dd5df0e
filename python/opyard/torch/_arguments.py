"""The arguments of a call to one of PyTorch's operators."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)


def map_tensors(function: Callable[[torch.Tensor], Any], value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map_tensors(function, item) for item in value)
    return function(value) if isinstance(value, torch.Tensor) else value


@functools.cache
def parameters_of(op: Any) -> dict[str, Any]:
    return {parameter.name: parameter for parameter in op._schema.arguments}


def by_name(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    return dict(zip(parameters_of(op), args, strict=False)) | kwargs
