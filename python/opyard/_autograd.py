"""Gradients, and the modes that turn their recording off."""

from __future__ import annotations

import _thread

from opyard import _core, _runtime
from opyard._core import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, Literal, ParamSpec, TypeVar

    P = ParamSpec("P")
    R = TypeVar("R")
    Fallback = Literal["warn", "nothing", "error"]

# As <opyard/autograd.h> numbers them.
_ENABLED, _DISABLED, _INFERENCE = range(3)
_FALLBACKS: tuple[Fallback, ...] = ("warn", "nothing", "error")
_RETAIN_GRAPH, _ALLOW_UNUSED, _CREATE_GRAPH = 1, 2, 4


class _Blocks(_thread._local):
    """The `with` blocks that a thread is in: each one's mode, and what it replaced where."""

    def __init__(self) -> None:
        self.stack: list[tuple[int, dict[_core.Session, int]]] = []


_blocks = _Blocks()


def _switch(session: _core.Session, mode: int) -> int:
    before = _core.swap_grad_mode(session, None)
    if before != _INFERENCE:
        _core.swap_grad_mode(session, mode)
    return before


def _bring_into_mode(session: _core.Session) -> None:
    """Makes the blocks that this thread is in hold for a new runtime too."""
    for mode, replaced in _blocks.stack:
        replaced[session] = _switch(session, mode)


_runtime.on_open.append(_bring_into_mode)


class _GradMode:
    _mode: int

    def __enter__(self) -> None:
        sessions = _core.open_sessions() or [_runtime.default_session()]
        _blocks.stack.append((self._mode, {each: _switch(each, self._mode) for each in sessions}))

    def __exit__(self, *exception: object) -> None:
        for session, before in _blocks.stack.pop()[1].items():
            if session.is_open:
                _core.swap_grad_mode(session, before)

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        import functools
        import inspect

        defers = (
            inspect.isgeneratorfunction,
            inspect.iscoroutinefunction,
            inspect.isasyncgenfunction,
        )
        if any(test(function) for test in defers):
            raise TypeError(
                f"the body of {function.__name__} runs after the call has returned. "
                f"Use `with opyard.{type(self).__name__}():` inside it."
            )

        @functools.wraps(function)
        def in_mode(*args: P.args, **kwargs: P.kwargs) -> R:
            with self:
                return function(*args, **kwargs)

        return in_mode


class no_grad(_GradMode):
    """A context manager and decorator: this thread's calls are not recorded, in any runtime."""

    _mode = _DISABLED


class enable_grad(_GradMode):
    """Undoes no_grad for a while."""

    _mode = _ENABLED


class inference_mode(_GradMode):
    """Like no_grad, but enable_grad does not undo it."""

    _mode = _INFERENCE


def is_enabled_in(session: _core.Session) -> bool:
    return _core.swap_grad_mode(session, None) == _ENABLED


def refuse_to_cut_off(tensor: Tensor, copier: str) -> None:
    """For a copy without a history, where it is not clear that this was meant."""
    if tensor.requires_grad and is_enabled_in(tensor._session):
        raise RuntimeError(
            f"the tensor requires grad, and {copier} would cut its gradient off. Use .clone() or "
            "aten.stack to keep the gradient, or .detach() first to do without it."
        )


def is_grad_enabled(*, runtime: _runtime.Runtime | None = None) -> bool:
    return is_enabled_in(_runtime.session_of(runtime))


def autograd_fallback(*, runtime: _runtime.Runtime | None = None) -> Fallback:
    """What becomes of a call that needs a gradient, if its operator has no backward."""
    return _FALLBACKS[_core.swap_fallback_mode(_runtime.session_of(runtime), None)]


def set_autograd_fallback(mode: Fallback, *, runtime: _runtime.Runtime | None = None) -> Fallback:
    """Sets that for the whole runtime, and gives the setting before."""
    if mode not in _FALLBACKS:
        raise ValueError(f'the autograd fallback is "nothing", "warn" or "error", not {mode!r}.')
    session = _runtime.session_of(runtime)
    return _FALLBACKS[_core.swap_fallback_mode(session, _FALLBACKS.index(mode))]


def _as_tuple(given: Any) -> tuple[Any, ...]:
    return tuple(given) if isinstance(given, list | tuple) else (given,)


def run_pass(
    outputs: Tensor | Sequence[Tensor],
    gradients: object,
    inputs: tuple[Tensor, ...] | None,
    *,
    retain_graph: bool,
    create_graph: bool,
    allow_unused: bool = False,
) -> list[Tensor | None]:
    starts = _as_tuple(outputs)
    if not starts or not isinstance(starts[0], Tensor):
        raise TypeError("the outputs must be one or more opyard.Tensor.")
    given = (None,) * len(starts) if gradients is None else _as_tuple(gradients)
    seeds = tuple(None if each is None else _core.from_array(each, True) for each in given)
    flags = (
        (_RETAIN_GRAPH if retain_graph else 0)
        | (_ALLOW_UNUSED if allow_unused else 0)
        | (_CREATE_GRAPH if create_graph else 0)
    )
    return _core.run_pass(starts[0]._session, starts, seeds, inputs, flags)


def grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    grad_outputs: object = None,
    *,
    retain_graph: bool = False,
    create_graph: bool = False,
    allow_unused: bool = False,
) -> tuple[Tensor | None, ...]:
    """The gradient of the outputs for each input. It leaves every `.grad` alone."""
    found = run_pass(
        outputs,
        grad_outputs,
        _as_tuple(inputs),
        retain_graph=retain_graph,
        create_graph=create_graph,
        allow_unused=allow_unused,
    )
    return tuple(found)
