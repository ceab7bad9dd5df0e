"""What the parent and this process tell each other. The fields are those of observation.hpp."""

import json
import os
from typing import NamedTuple

_INHERITED_DESCRIPTOR = 3


class Request(NamedTuple):
    modules: list[str]
    skipped: list[str]  # the steps that brought an earlier child down
    timeout: float


class Step(NamedTuple):
    name: str  # a module, or an entry point's "module:function"
    package: str
    is_autoloaded: bool


class Kernel(NamedTuple):
    key: str
    package: str
    source: str
    is_fallthrough: bool


class Operator(NamedTuple):
    name: str
    kernels: list[Kernel]
    schema: str = ""
    defined_by: str = ""
    source: str = ""
    takes_tensors: bool = False
    gives_tensors: bool = False
    is_custom_op: bool = False
    has_generated_fake: bool = False


class Package(NamedTuple):
    name: str
    version: str
    file: str


class FailedStep(NamedTuple):
    step: Step
    source: str
    reason: str


class FailedLibrary(NamedTuple):
    path: str
    package: str
    source: str
    reason: str


class UnreadableOperator(NamedTuple):
    name: str
    package: str
    source: str


class Observation(NamedTuple):
    packages: list[Package]
    operators: list[Operator]
    fallbacks: list[Kernel]
    defined_names: list[str]
    failed_steps: list[FailedStep]
    failed_libraries: list[FailedLibrary]
    unreadable_operators: list[UnreadableOperator]


def _packed(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_packed(item) for item in value]
    return int(value) if isinstance(value, bool) else value


class Channel:
    def __init__(self) -> None:
        # The copy is not inherited by the programs that a package starts.
        self._descriptor = os.dup(_INHERITED_DESCRIPTOR)
        os.close(_INHERITED_DESCRIPTOR)
        self._process = os.getpid()

    def receive(self) -> Request:
        with open(self._descriptor, "rb", closefd=False) as stream:
            return Request(*json.loads(stream.readline()))

    def send(
        self, step: Step | None = None, observation: Observation | None = None, problem: str = ""
    ) -> None:
        """With no argument, it says that no package's import is running."""
        if os.getpid() != self._process:
            os._exit(0)  # a package forked, and its child has returned from the import
        reply = [[step] if step else [], [observation] if observation else [], problem]
        line = json.dumps(_packed(reply), ensure_ascii=False) + "\n"
        with open(self._descriptor, "wb", closefd=False) as stream:
            stream.write(line.encode(errors="replace"))
