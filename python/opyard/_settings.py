"""Writes a plugin's settings as the TOML that the runtime reads."""

import numbers
import os
from collections.abc import Mapping


def _quoted(text: str) -> str:
    escaped = (f"\\u{ord(each):04x}" if each in '"\\\x7f' or each < " " else each for each in text)
    return '"' + "".join(escaped) + '"'


def _pairs(table: Mapping[str, object]) -> list[str]:
    return [f"{_quoted(str(key))} = {_value(value)}" for key, value in table.items()]


def _value(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        return repr(float(value))
    if isinstance(value, str | os.PathLike):
        return _quoted(os.fsdecode(value))
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_value, value)) + "]"
    if isinstance(value, Mapping):
        return "{" + ", ".join(_pairs(value)) + "}"
    raise TypeError(
        f"a plugin's setting cannot be of type {type(value).__name__}. "
        "Give a bool, a number, a string, or a list or dict of those."
    )


def to_toml(settings: Mapping[str, object]) -> bytes:
    return "\n".join(_pairs(settings)).encode()
