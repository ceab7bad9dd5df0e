"""Raw registrations: definitions, kernels and fallbacks at any dispatch key."""

from __future__ import annotations

from opyard import _core
from opyard._delegate import Adapter, Delegate
from opyard._messages import place_of_user
from opyard._runtime import session_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any, Literal, Self

    from opyard._runtime import Runtime

    Function = Callable[..., Any]
    Op = _core._Op

_KINDS = ("FRAGMENT", "DEF", "IMPL")  # as <opyard/plugin.h> numbers them


def fallthrough(*args: object, **kwargs: object) -> None:
    """Register this as a kernel or a fallback to make calls skip that key."""
    raise NotImplementedError("opyard.fallthrough is registered, not called.")


def require_callable(function: object) -> Function:
    if not callable(function):
        raise TypeError(f"expected a function, but got {type(function).__name__}.")
    return function


def name_of(op: Op) -> str:
    if isinstance(op, str):
        return op
    if not hasattr(op, "_opyard_path") or not callable(op):
        raise TypeError(f"expected an operator or its name, but got {type(op).__name__}.")
    if isinstance(op, _core.OperatorGroup) and dir(op) != ["default"]:
        raise ValueError(f"name one overload of {op._opyard_path}: {', '.join(dir(op))}.")
    return op._opyard_path.removesuffix(".default")


def as_list(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


class Registration:
    """One kernel. It stays until remove(), the end of a `with` block, or its library's closing.

    Calling it calls the function, so a decorator can give it in the function's place.
    """

    def __init__(self, registrar: _core.Registrar, number: int, function: Function) -> None:
        self._registrar, self._number, self.__wrapped__ = registrar, number, function

    def remove(self) -> None:
        self._registrar.release(self._number)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


class Library:
    """Owns registrations, which last until it is closed, even if nothing refers to it.

    `ns` lets names omit "ns::", and "_" takes any namespace. A "DEF" library claims its namespace,
    and an "IMPL" library cannot define. `dispatch_key` is the only key that its kernels may have.
    """

    def __init__(
        self,
        ns: str = "_",
        kind: Literal["FRAGMENT", "DEF", "IMPL"] = "FRAGMENT",
        dispatch_key: str = "",
        *,
        runtime: Runtime | None = None,
    ) -> None:
        if kind not in _KINDS:
            raise ValueError(f'a library is "FRAGMENT", "DEF" or "IMPL", not {kind!r}.')
        if not isinstance(ns, str):
            raise TypeError(f"a library's namespace is a str, not {type(ns).__name__}.")
        self._ns, self._kind, self._session = ns, kind, session_of(runtime)
        root = _core.Registrar(self._session)
        self._registrar = root.open(_KINDS.index(kind), ns, dispatch_key, place_of_user())

    def define(self, schema: str, *, tags: str | Iterable[str] = ()) -> _core.Operator:
        """Defines an operator, such as "twice(Tensor x) -> Tensor", and gives it."""
        self._registrar.define(schema, as_list(tags), place_of_user())
        op: _core.Operator = self._find(schema)
        return op

    def _find(self, schema_or_name: str) -> Any:
        name = "".join(schema_or_name.partition("(")[0].split())
        name = name if "::" in name else f"{self._ns}::{name}"
        return _core.node_for(self._session, name if "." in name else f"{name}.default")

    def _new_fragment(self) -> Library:
        import copy

        fragment = copy.copy(self)
        fragment._registrar = _core.Registrar(self._session).open(0, self._ns, "", place_of_user())
        return fragment

    def impl(
        self, op: Op, function: Function, dispatch_key: str = "", *, allow_override: bool = True
    ) -> Registration:
        """Registers a kernel. The key is by default the library's, or CompositeImplicitAutograd."""
        if (
            not isinstance(op, str)
            and getattr(op, "_opyard_session", self._session) != self._session
        ):
            raise ValueError(
                f"{name_of(op)} belongs to another runtime than this library. Open the library "
                "with runtime=..., or give the operator's name."
            )
        return self._add("implement", name_of(op), function, dispatch_key, allow_override)

    def fallback(self, function: Function, dispatch_key: str = "") -> Registration:
        """Registers function(op, *args, **kwargs) for each operator without a kernel at the key."""
        return self._add("fallback", "", function, dispatch_key, True)

    def _add(self, how: str, op: str, function: Function, key: str, override: bool) -> Registration:
        kernel = None if function is fallthrough else require_callable(function)
        number = self._registrar.add_kernel(how, op, key, kernel, bool(override), place_of_user())
        return Registration(self._registrar, number, function)

    def add_delegate(self, name: str, delegate: Delegate) -> Registration:
        """Offers the nodes of the programs that are loaded from now on to a graph compiler."""
        adapter = Adapter(delegate)
        number = self._registrar.add_delegate(
            name, delegate.device, adapter.flags, adapter.saves, adapter, place_of_user()
        )
        return Registration(self._registrar, number, delegate.compile)

    def close(self) -> None:
        """Undoes all of its registrations."""
        self._registrar.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<opyard.Library {self._ns} {self._kind}>"


def impl_abstract(op: Op, *, runtime: Runtime | None = None) -> Callable[[Function], Registration]:
    """Decorates the function that serves meta and fake tensors for an operator that exists."""
    name = name_of(op)
    session = session_of(runtime) if runtime or isinstance(op, str) else op._opyard_session

    def register(function: Function) -> Registration:
        root, kernel = _core.Registrar(session), require_callable(function)
        number = root.add_kernel("impl_abstract", name, "", kernel, True, place_of_user())
        return Registration(root, number, function)

    return register
