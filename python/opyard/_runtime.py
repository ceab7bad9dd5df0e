"""Deployments: the default one, and those of one's own."""

from __future__ import annotations

import _thread
import os

from opyard import _core, dialects
from opyard._errors import PluginError, advise_on_system_package

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Self

# Each is called with the session of every new runtime, on the thread that opened it.
on_open: list[Callable[[_core.Session], None]] = []


class Finding:
    """One finding of an audit. A field that does not apply is an empty string."""

    __slots__ = ("key", "kind", "message", "op", "plugin", "severity", "source", "suggestion")

    def __init__(self, fields: Sequence[str]) -> None:
        self.kind, self.severity, self.op, self.key = fields[:4]
        self.plugin, self.source, self.message, self.suggestion = fields[4:]

    def __str__(self) -> str:
        parts = (self.source, self.severity, self.kind, self.message)
        return ": ".join(part for part in parts if part)

    def __repr__(self) -> str:
        return f"<opyard.Finding {self}>"


class PluginInfo:
    """A plugin that a runtime lists, loaded or not. A field that does not apply is empty."""

    __slots__ = ("name", "path", "reason", "status", "version")

    def __init__(self, fields: Sequence[str]) -> None:
        self.name, self.path, self.version, self.status, self.reason = fields

    def __repr__(self) -> str:
        return f"<opyard.PluginInfo {self.name}: {self.status}>"


def _manifest_arguments(
    manifest: str | os.PathLike[str] | None, text: str | None
) -> tuple[bytes | None, bytes | None]:
    path = None if manifest is None else os.fsencode(manifest)
    content = None if text is None else text.encode()
    if path is not None and b"\n" in path:
        raise ValueError("`manifest` is a file's path. For the TOML itself, use text=...")
    if b"\0" in (path or b"") + (content or b""):
        raise ValueError("a manifest and its path cannot hold a NUL character.")
    return path, content


def _without_nul(text: str) -> str:
    if isinstance(text, str) and "\0" in text:
        raise ValueError("a plugin's name and path cannot hold a NUL character.")
    return text


def _find_plugin(name: str) -> bytes | None:
    from opyard._plugins import find_plugin

    return find_plugin(name)


class Runtime:
    """A deployment with plugins and registrations of its own.

    `manifest` is the path of a TOML file, and `text` a manifest itself, whose paths are then
    relative to `manifest`. With neither, it is $OPYARD_MANIFEST or else the built-in one.
    """

    def __init__(
        self, manifest: str | os.PathLike[str] | None = None, *, text: str | None = None
    ) -> None:
        path, content = _manifest_arguments(manifest, text)
        # Listing entry points is slow, and the built-in manifest names none.
        is_built_in = path is None and text is None and not os.environ.get("OPYARD_MANIFEST")
        try:
            self._session = _core.open_session(path, content, None if is_built_in else _find_plugin)
        except PluginError as error:
            advise_on_system_package(error)
            raise
        for prepare in on_open:
            prepare(self._session)
        self.ops: _core.Namespace = _core.node_for(self._session, "")
        self.dialects = dialects.Dialects(self.ops)

    def load_plugin(
        self, name: str, path: str | os.PathLike[str] | None = None, **settings: object
    ) -> None:
        """Loads a plugin, in the place of any of that name. After an error nothing has changed.

        `settings` are the keys of a manifest's [plugins.NAME] table, as in `options={"n": 2}`.
        Without a path, or without any settings, those stay that the runtime has for the name.
        """
        from opyard._settings import to_toml

        file = None if path is None else os.fsencode(_without_nul(os.fsdecode(path)))
        keys = to_toml(settings) if settings else None
        try:
            _core.load_plugin(self._session, _without_nul(name), file, keys)
        except PluginError as error:
            advise_on_system_package(error)
            raise

    def unload_plugin(self, name: str) -> None:
        """Takes out its registrations. It closes after its last call, tensor and gradient node."""
        _core.unload_plugin(self._session, _without_nul(name))

    def reload_plugin(self, name: str) -> None:
        """Opens a plugin anew from the file at its path. After an error the old one serves on."""
        _core.reload_plugin(self._session, _without_nul(name))

    def reload(
        self, manifest: str | os.PathLike[str] | None = None, *, text: str | None = None
    ) -> None:
        """Changes to this manifest, or reads the last one again, in one step or not at all.

        Plugins whose file and options are the same stay open.
        """
        _core.reload(self._session, *_manifest_arguments(manifest, text))

    def collect(self) -> int:
        """Closes the unloaded plugins that are out of use, and says how many are still open."""
        return _core.collect(self._session)

    def plugins(self) -> list[PluginInfo]:
        """In order of their names."""
        return [PluginInfo(fields) for fields in _core.list_plugins(self._session)]

    def seed(self, seed: int) -> None:
        """Starts the numbers of its random operators anew. Until then their seed is random."""
        if not 0 <= seed < 2**64:
            raise ValueError(f"a seed lies between 0 and 2**64 - 1, but {seed} does not.")
        self._session.seed(seed)

    def synchronize(self, device: _core.device | str = "auto") -> None:
        """Waits for all work on the device, and raises any error that it met."""
        _core.synchronize(self._session, device)

    def memory_stats(self, device: _core.device | str = "auto") -> dict[str, int]:
        """What the device's caching allocator holds, and how often it has been asked."""
        return _core.memory_stats(self._session, device)

    def fallback_stats(self, device: _core.device | str = "auto") -> dict[str, dict[str, int]]:
        """For each operator that has run on the CPU in the device's place: how often, and what
        it copied."""
        return _core.fallback_stats(self._session, device)

    def empty_cache(self, device: _core.device | str = "auto") -> None:
        """Gives the device's blocks in which no tensor lies back to its driver."""
        _core.empty_cache(self._session, device)

    def audit(self) -> list[Finding]:
        """What is wrong with the runtime as it stands, the gravest first."""
        return [Finding(fields) for fields in self._session.audit()]

    def explain(self, op: _core._Op) -> str:
        """Who serves each dispatch key of an operator, or of all its overloads, and why."""
        path = op if isinstance(op, str) else op._opyard_path
        overloads = [each for each in self._session.operators(path) if each.split(".")[0] == path]
        return "\n".join(self._session.explain(each) for each in overloads or [path])

    def close(self) -> None:
        """Undoes all registrations and closes the plugins. Tensors stay valid."""
        if self is _default:
            raise RuntimeError("the default runtime stays open until Python exits.")
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


_default: Runtime | None = None
_default_lock = _thread.RLock()


def renew_default_lock() -> None:
    global _default_lock
    _default_lock = _thread.RLock()


def default_runtime() -> Runtime:
    """The runtime of `opyard.ops`. It is loaded at its first use."""
    global _default
    if _default is None:
        with _default_lock:
            _default = _default or Runtime()
    return _default


def default_session() -> _core.Session:
    return default_runtime()._session


def session_of(runtime: Runtime | None) -> _core.Session:
    return (runtime or default_runtime())._session
