"""Reads the text in which PyTorch's dispatcher describes an operator."""

import re
from typing import NamedTuple

_KERNEL = re.compile(
    r"^(?P<key>\w+)(?:\[alias\])?(?: \(inactive\))?: (?P<place>.*?) :: .* \[ (?P<forms>[a-z ]*)\]$",
    re.MULTILINE,
)
_DEFINITION = re.compile(r"^schema: (?P<schema>.*)\ndebug: (?P<place>.*)$", re.MULTILINE)
_FALLBACK = re.compile(
    r"^(?P<key>\w+): (?P<forms>(?:fallthrough )?)(?P<place>.*) \[backend fallback\]$", re.MULTILINE
)

DEFINITION = ""  # stands where a kernel has its key


class Registration(NamedTuple):
    key: str
    place: str  # where the Library that made it was created
    schema: str = ""
    is_fallthrough: bool = False


def _place(match: re.Match[str]) -> str:
    return match["place"].removeprefix("registered at ")


def _kernels(pattern: re.Pattern[str], text: str) -> list[Registration]:
    return [
        Registration(each["key"], _place(each), is_fallthrough="fallthrough" in each["forms"])
        for each in pattern.finditer(text)
    ]


def read_registrations(dump: str) -> list[Registration]:
    """The definition if there is one, and the kernels. Within a key, the newest comes first."""
    definition = _DEFINITION.search(dump)
    if definition is None:
        return _kernels(_KERNEL, dump)
    first = Registration(DEFINITION, _place(definition), definition["schema"])
    return [first, *_kernels(_KERNEL, dump)]


def read_fallbacks(table: str) -> list[Registration]:
    return _kernels(_FALLBACK, table)
