"""bind_pattern_to_op(): an operator that stands for a few calls of others."""

from __future__ import annotations

from opyard import _core
from opyard._library import Library, Registration, as_list, name_of, require_callable
from opyard._messages import place_of_user

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from opyard._library import Function, Op


def _parameters_of(library: Library, schema_or_name: str) -> Any:
    if "(" in schema_or_name:
        # The runtime reads schemas, and only as it defines them.
        with library._new_fragment() as scratch:
            return scratch.define(schema_or_name)._parameters[0]
    op = library._find(schema_or_name)
    if op is None:
        raise ValueError(
            f"{schema_or_name} is not defined, so the pattern's arguments are not known. Define it "
            "first, or give its schema in the place of its name."
        )
    return op._parameters[0]


def bind_pattern_to_op(
    library: Library,
    schema_or_name: Op,
    /,
    *,
    replacement: Function | str | None = None,
    constants: str | Iterable[str] = (),
) -> Callable[[Function | str], Registration]:
    """Decorates the function that an operator stands for. Given a schema, it defines the operator.

    The function is traced once, with stand-ins for the operator's arguments, and a pattern's text
    may take its place. Programs get `replacement`, if there is one, instead of a call of the
    operator. The arguments in `constants` match only weights and constants. The Registration calls
    the operator.
    """
    if not isinstance(library, Library):
        raise TypeError(f"expected an opyard.Library first, but got {type(library).__name__}.")
    op = name_of(schema_or_name)

    def text_of(source: Function | str) -> str:
        if isinstance(source, str):
            return source
        from opyard._tracing import trace

        ops = _core.node_for(library._session, "")
        return trace(require_callable(source), _parameters_of(library, op), ops)

    def bind(pattern: Function | str) -> Registration:
        texts = text_of(pattern), "" if replacement is None else text_of(replacement)
        number = library._registrar.bind_pattern(op, *texts, as_list(constants), place_of_user())

        def call_operator(*args: Any, **kwargs: Any) -> Any:
            return library._find(op)(*args, **kwargs)

        return Registration(library._registrar, number, call_operator)

    return bind
