"""Turns a Python function into the text of a pattern, by calling it with stand-ins."""

import functools
import itertools
import re
import threading
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, cast

from opyard import _core, _methods

Parameter = tuple[str, str, bool, bool]  # name, type, is keyword-only, has a default

_NUMBERS = {"int": {"int"}, "float": {"int", "float"}, "Scalar": {"int", "float", "bool", "Scalar"}}
_NAMED: dict[type, str] = {
    _core.dtype: "ScalarType",
    _core.layout: "Layout",
    _core.memory_format: "MemoryFormat",
}
_PLAIN: dict[type, str] = {
    bool: "bool",
    int: "int",
    float: "float",
    str: "str",
    _core.device: "Device",
    **_NAMED,
}
# For these an export writes a number as the `other` of the Tensor overload.
_ARITHMETIC = ("add", "sub", "mul", "div", "floor_divide")

_this_thread = threading.local()


class Traced:
    """Stands for an argument of the operator, or for the result of a call."""

    def __init__(self, name: str, schema_type: str, ops: _core.Namespace) -> None:
        self._name, self._type, self._ops = name, schema_type, ops

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(
            f'"{self._name}" ({self._type}) has no value while a pattern is traced. A pattern can '
            "only hand it to operators: it cannot branch on it, compute with a number, take a list "
            "apart, or read a shape."
        )

    __bool__ = __int__ = __float__ = __index__ = __len__ = __iter__ = __getitem__ = _refuse

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if self._type.rstrip("?") != "Tensor" or name in ("shape", "size", "dim", "ndim", "dtype"):
            self._refuse()
        if name in ("view", "reshape", "permute", "expand", "repeat"):
            return lambda *sizes: getattr(self._ops.aten, name)(self, _methods._sizes(sizes))
        if name == "sum":
            return functools.partial(_methods.sum, cast("_core.Tensor", self))
        return functools.partial(getattr(self._ops.aten, name), self)

    def __neg__(self) -> Any:
        return self.neg()

    def __abs__(self) -> Any:
        return self.abs()

    def __invert__(self) -> Any:
        return self.bitwise_not()

    def __rpow__(self, base: object) -> Any:
        return self._ops.aten.pow(base, self)

    def __rsub__(self, other: object) -> Any:
        return self.rsub(other)

    def __rtruediv__(self, other: object) -> Any:
        return self.reciprocal() * other

    def __repr__(self) -> str:
        return f"<traced {self._type} {self._name}>"


def _binary(name: str) -> Callable[[Traced, object], Any]:
    def apply(self: Traced, other: object) -> Any:
        is_number = self._type.rstrip("?") != "Tensor"
        if is_number and name in ("add", "mul") and getattr(other, "_type", "") == "Tensor":
            return getattr(other, name)(self)
        if is_number:
            self._refuse()
        return getattr(self._ops.aten, name)(self, other)

    return apply


for _name in ("add", "sub", "mul", "pow", "matmul", "eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Traced, f"__{_name}__", _binary(_name))
for _method, _name in {
    "radd": "add",
    "rmul": "mul",
    "truediv": "div",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "and": "__and__",
    "or": "__or__",
}.items():
    setattr(Traced, f"__{_method}__", _binary(_name))


def _loosely(schema_type: str) -> str:
    return re.sub(r"\[\d+\]", "[]", schema_type).replace("SymInt", "int").rstrip("?")


def _fits(value: object, schema_type: str) -> bool:
    if value is None:
        return schema_type.endswith("?")
    wanted = _loosely(schema_type)
    if isinstance(value, list | tuple):
        return wanted.endswith("[]") and all(_fits(item, wanted[:-2]) for item in value)
    given = _loosely(value._type) if isinstance(value, Traced) else _PLAIN.get(type(value))
    if given == "int" and re.fullmatch(r"(Sym)?[Ii]nt\[\d+\]\??", schema_type):
        return True
    return given in _NUMBERS.get(wanted, {wanted}) or (given, wanted) == ("str", "Device")


def _text_of(value: object) -> str:
    if isinstance(value, Traced):
        return value._name
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text_of, value))}]"
    if isinstance(value, str):
        escapes = {ord(c): "\\" + e for c, e in zip('\\"\n\r\t', '\\"nrt', strict=True)}
        return f'"{value.translate(escapes)}"'
    if isinstance(value, _core.device):
        return f'device("{value}")'
    if type(value) in _NAMED:
        return repr(value).removeprefix("opyard.")
    if value is None or type(value) in _PLAIN:
        return repr(value)
    raise TypeError(
        f"a pattern cannot hold a {type(value).__name__}. Make it an argument of the operator."
    )


def _takes(op: _core.Operator, args: Sequence[object], kwargs: dict[str, object]) -> bool:
    parameters = op._parameters[0]
    by_position = [name for name, _, is_keyword, _ in parameters if not is_keyword]
    given = dict(zip(by_position, args, strict=False)) | kwargs
    if len(given) != len(args) + len(kwargs) or given.keys() - {each[0] for each in parameters}:
        return False
    wraps = op.name.partition(".")[0].removeprefix("aten::") in _ARITHMETIC

    def fits(name: str, schema_type: str) -> bool:
        is_wrapped = wraps and name == "other" and _fits(given[name], "Scalar")
        return is_wrapped or _fits(given[name], schema_type)

    return all(
        fits(name, kind) if name in given else has_default
        for name, kind, _, has_default in parameters
    )


def _choose(node: Any, args: Sequence[object], kwargs: dict[str, object]) -> _core.Operator:
    if isinstance(node, _core.Operator):
        return node  # the runtime checks the call, and has the better words
    overloads: list[_core.Operator] = [getattr(node, name) for name in dir(node)]
    fitting = [op for op in overloads if _takes(op, args, kwargs)]
    if not fitting and len(overloads) > 1:
        schemas = "".join(f"\n  {op.schema}" for op in overloads)
        raise TypeError(f"the arguments fit no overload of {node._opyard_path}:{schemas}")
    return min(fitting or overloads, key=lambda op: op.schema.count("Scalar "))


class _Trace:
    def __init__(self, taken: set[str], ops: _core.Namespace) -> None:
        self.lines: list[str] = []
        self._ops = ops
        self._names = (name for i in itertools.count() if (name := f"v{i}") not in taken)

    def record(self, node: Any, /, *args: object, **kwargs: object) -> Any:
        texts = [*map(_text_of, args), *(f"{key}={_text_of(each)}" for key, each in kwargs.items())]
        op = _choose(node, args, kwargs)
        results = [Traced(next(self._names), each[1], self._ops) for each in op._parameters[1]]
        if not results:
            raise TypeError(f"a pattern cannot call {op.name}, which returns nothing.")
        self.lines.append(f"{_text_of(results)[1:-1]} = {op.name}({', '.join(texts)})")
        return results[0] if len(results) == 1 else tuple(results)


def recorder_for(node: object) -> Callable[..., Any] | None:
    """What takes the place of a call under `ops`, while any thread traces."""
    current = getattr(_this_thread, "trace", None)
    return None if current is None else functools.partial(current.record, node)


def trace(
    function: Callable[..., Any], parameters: Sequence[Parameter], ops: _core.Namespace
) -> str:
    recording = _Trace({each[0] for each in parameters}, ops)
    args = [Traced(name, kind, ops) for name, kind, is_keyword, _ in parameters if not is_keyword]
    kwargs = {
        name: Traced(name, kind, ops) for name, kind, is_keyword, _ in parameters if is_keyword
    }
    outer, _this_thread.trace = getattr(_this_thread, "trace", None), recording
    _core.count_traces(1)
    try:
        returned = function(*args, **kwargs)
    finally:
        _core.count_traces(-1)
        _this_thread.trace = outer
    results = returned if isinstance(returned, list | tuple) else [returned]
    if not results or not all(isinstance(each, Traced) for each in results):
        raise TypeError(f"a pattern must return what its calls give, but it returns {returned!r}.")
    return "\n".join([*recording.lines, f"return {_text_of(results)[1:-1]}"])
