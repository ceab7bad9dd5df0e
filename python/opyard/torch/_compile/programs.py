"""The loaded programs of one part: one for each instance of the model whose weights it holds."""

import dataclasses
import functools
import weakref
from collections.abc import Container, Sequence
from typing import Any

import torch
from torch import fx
from torch.optim.optimizer import register_optimizer_step_post_hook

from opyard import _core
from opyard.torch._compile import archive
from opyard.torch._compile.partition import Piece
from opyard.torch._compile.target import Target
from opyard.torch._support import untraced

_State = list[tuple[int, int]]


@functools.cache
def _watch_optimisers() -> None:
    """A fused step, or one through `.data`, would not advance the versions of its weights."""

    @untraced
    def advance_versions(optimiser: Any, *_: Any) -> None:
        weights = [each for group in optimiser.param_groups for each in group["params"]]
        if not torch.compiler.is_compiling():
            torch.autograd.graph.increment_version([w for w in weights if w.grad is not None])

    register_optimizer_step_post_hook(advance_versions)


def _state_of(tensors: Sequence[torch.Tensor]) -> _State:
    return [(each.data_ptr(), 0 if each.is_inference() else each._version) for each in tensors]


@dataclasses.dataclass
class _Loaded:
    runner: _core.Runner
    generation: int  # of the runtime's plugins
    parameters: _State
    buffers: _State
    storages: list[torch.UntypedStorage]  # of the buffers, so that no other gets their addresses
    watchers: list[weakref.ref[torch.UntypedStorage]]  # of the parameters, to drop this entry


class Programs:
    """Dynamo gives one graph to all instances of a class. Their parameters tell them apart."""

    def __init__(self, target: Target, piece: Piece, frozen: Container[fx.Node]) -> None:
        self._target = target
        self._piece = piece
        self._frozen = [i for i, node in enumerate(piece.inputs) if node in frozen]
        self._loaded: dict[tuple[int, ...], _Loaded] = {}
        self._description: str | None = None
        if self._frozen:
            _watch_optimisers()

    def _freeze_only(self, places: list[int], arguments: Sequence[Any]) -> None:
        self._parameters = [i for i in places if isinstance(arguments[i], torch.nn.Parameter)]
        # Whatever else has no version counter may be a cache that the model has just made.
        self._buffers = [
            i for i in places if i not in self._parameters and not arguments[i].is_inference()
        ]
        held = self._parameters + self._buffers
        self._live = [i for i in range(len(arguments)) if i not in held]
        weights, inputs = ([self._piece.inputs[i] for i in each] for each in (held, self._live))
        self._description = archive.describe(
            weights, inputs, self._piece.nodes, self._piece.outputs
        )
        self._loaded.clear()

    def find(self, arguments: Sequence[Any]) -> tuple[_core.Runner, list[Any]]:
        """The program for these arguments, and those of them that it takes."""
        if self._description is None:
            self._freeze_only(self._frozen, arguments)
        parameters = [arguments[i] for i in self._parameters]
        buffers = [arguments[i] for i in self._buffers]
        key = tuple([each.untyped_storage()._cdata for each in parameters])
        known = self._loaded.get(key)
        is_same_model = known is not None and known.parameters == _state_of(parameters)
        if known is not None and is_same_model and known.buffers != _state_of(buffers):
            # What changes by itself is state, and freezing it again for each call would be slow.
            pairs = zip(self._buffers, known.buffers, _state_of(buffers), strict=True)
            unchanged = [i for i, before, now in pairs if before == now]
            self._freeze_only(self._parameters + unchanged, arguments)
            return self.find(arguments)
        generation = self._target.runtime._session.generation
        if known is None or not is_same_model or known.generation != generation:
            known = self._loaded[key] = self._load(key, parameters, buffers)
        return known.runner, [arguments[i] for i in self._live]

    def _load(
        self, key: tuple[int, ...], parameters: list[torch.Tensor], buffers: list[torch.Tensor]
    ) -> _Loaded:
        assert self._description is not None
        session, owner = self._target.runtime._session, weakref.ref(self)

        def forget(_: object) -> None:
            if (programs := owner()) is not None:
                programs._loaded.pop(key, None)

        content = archive.pack(self._description, parameters + buffers)
        return _Loaded(
            _core.load_program_bytes(session, content, self._target.device, True, False),
            session.generation,
            _state_of(parameters),
            _state_of(buffers),
            [each.untyped_storage() for each in buffers],
            [weakref.ref(each.untyped_storage(), forget) for each in parameters],
        )
