"""Fake tensors, and what an abstract impl knows of its call."""

from __future__ import annotations

import _thread

from opyard import _core, _runtime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal, Self

    Size = int | _core.SymInt

# As <opyard/abstract.h> numbers them.
_SHAPES = ("fixed", "symbolic", "data_dependent")
_UNBOUNDED = 2**63 - 1


class _Blocks(_thread._local):
    """The modes that a thread is in, each with the one before. The runtime only borrows them."""

    def __init__(self) -> None:
        self.stack: list[tuple[_core.Mode, _core.Mode | None]] = []


_blocks = _Blocks()


class FakeMode:
    """A context manager in which this thread's calls give shapes, dtypes and devices, but no data.

    `shapes` says which sizes there may be: only numbers, also those from symbol(), or also those
    that only the data could tell.
    """

    def __init__(
        self,
        shapes: Literal["fixed", "symbolic", "data_dependent"] = "data_dependent",
        *,
        runtime: _runtime.Runtime | None = None,
    ) -> None:
        if shapes not in _SHAPES:
            raise ValueError(
                f'`shapes` is "fixed", "symbolic" or "data_dependent", not {shapes!r}.'
            )
        self._session = _runtime.session_of(runtime)
        self._mode = _core.new_mode(self._session, _SHAPES.index(shapes))

    def symbol(self, name: str, *, min: int = 0, max: int | None = None) -> Size:
        """A size of your own, such as "batch". The bounds are inclusive."""
        return self._mode.new_symbol(name, min, _UNBOUNDED if max is None else max)

    def from_tensor(self, tensor: object) -> _core.Tensor:
        """A fake tensor with the shape, strides, dtype, device and requires_grad of any array."""
        real = _core.from_array(tensor, True)
        fake = self._mode.fake_like(self._session, real)
        return fake.requires_grad_() if real.requires_grad else fake

    def __enter__(self) -> Self:
        _blocks.stack.append((self._mode, _core.swap_mode(self._session, self._mode)))
        return self

    def __exit__(self, *exception: object) -> None:
        _, before = _blocks.stack.pop()
        if self._session.is_open:
            _core.swap_mode(self._session, before)


class AbstractContext:
    """What get_ctx() gives."""

    def new_dynamic_size(self, *, min: int = 0, max: int | None = None) -> Size:
        """A size that only the data could tell. The bounds are inclusive."""
        return _core.new_dynamic_size(min, _UNBOUNDED if max is None else max)


def get_ctx() -> AbstractContext | None:
    """The context of the running abstract impl, or None outside one. It needs fake tensors."""
    return AbstractContext() if _core.is_in_abstract_impl() else None
