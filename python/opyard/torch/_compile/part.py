"""One part of a compiled graph, which opyard runs as a program."""

import functools
import warnings
from collections.abc import Container, Sequence
from typing import Any

import torch
from torch import fx

from opyard import _core
from opyard._errors import OpyardWarning
from opyard.torch._compile.nodes import dim_order, is_item, is_view
from opyard.torch._compile.partition import Piece
from opyard.torch._compile.programs import Programs
from opyard.torch._compile.sizes import value_of
from opyard.torch._compile.target import Target
from opyard.torch._support import as_pytorch_error


def count_fallback(target: Target, op: str) -> None:
    """For what PyTorch computes on the CPU in a device's place."""
    _core.count_fallback(target.runtime._session, target.device, op, 1, 0, 0)


def _in_order(tensor: torch.Tensor, order: list[int]) -> torch.Tensor:
    if tensor.permute(order).is_contiguous():
        return tensor
    laid_out = torch.empty_permuted(tensor.shape, order, dtype=tensor.dtype, device=tensor.device)
    return laid_out.copy_(tensor)


def _aligned(tensor: torch.Tensor) -> torch.Tensor:
    if isinstance(tensor, torch.nn.Parameter):
        warnings.warn(
            "some weights are misaligned in the file that they are mapped from, so each call "
            'copies them. Compile copy.deepcopy(model), or pass options={"freeze": True}.',
            OpyardWarning,
            stacklevel=1,
        )
    return tensor.detach().clone()


class Part:
    """It is called with a value for each of the piece's inputs."""

    def __init__(self, target: Target, piece: Piece, frozen: Container[fx.Node]) -> None:
        self._target = target
        self._session = target.runtime._session
        self._piece = piece
        self._programs = Programs(target, piece, frozen)
        # PyTorch has traced the rest of the model for results with these strides.
        orders = [dim_order(value_of(node)) or [] for node in piece.outputs]
        self._orders = [None if order == sorted(order) else order for order in orders]
        self._is_refused = False

    def _run(self, arguments: Sequence[Any]) -> list[torch.Tensor]:
        runner, live = self._programs.find(arguments)
        inputs = _core.torch_borrow_all(self._session, live, _aligned)
        results: list[Any] = runner.run(inputs)
        if self._target.is_remote:
            results = [result.cpu() for result in results]
        return _core.torch_hand_over_all(self._session, results, inputs)

    @functools.cached_property
    def _in_pytorch(self) -> fx.GraphModule:
        graph = fx.Graph()
        copies = {node: graph.placeholder(node.name) for node in self._piece.inputs}
        for node in self._piece.nodes:
            copies[node] = graph.node_copy(node, copies.__getitem__)
        graph.output([copies[node] for node in self._piece.outputs])
        return fx.GraphModule({}, graph)

    def _run_in_pytorch(self, arguments: Sequence[Any]) -> list[torch.Tensor]:
        for node in self._piece.nodes if self._target.is_remote else []:
            if not is_item(node) and not is_view(node):
                count_fallback(self._target, node.target.name())  # type: ignore[union-attr]
        return self._in_pytorch.forward(*arguments)  # type: ignore[no-any-return]

    def __call__(self, *arguments: Any) -> list[torch.Tensor]:
        try:
            results = (self._run_in_pytorch if self._is_refused else self._run)(arguments)
        except NotImplementedError as error:
            if self._is_refused or self._target.is_strict or '"deny"' in str(error):
                raise
            message = f"PyTorch runs a part of the compiled graph, since opyard cannot: {error}"
            warnings.warn(message, OpyardWarning, stacklevel=1)
            self._is_refused = True
            return self(*arguments)
        except Exception as error:
            raise as_pytorch_error(error) from None
        return [
            result.contiguous() if order is None else _in_order(result, order)
            for result, order in zip(results, self._orders, strict=True)
        ]
