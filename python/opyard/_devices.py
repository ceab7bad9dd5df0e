"""Waiting for a device, and its memory, in the default runtime or another."""

from __future__ import annotations

from opyard import _core
from opyard._runtime import Runtime, default_runtime


def synchronize(device: _core.device | str = "auto", *, runtime: Runtime | None = None) -> None:
    """Waits for all work on the device, and raises any error that it met."""
    (runtime or default_runtime()).synchronize(device)


def memory_stats(
    device: _core.device | str = "auto", *, runtime: Runtime | None = None
) -> dict[str, int]:
    """What the device's caching allocator holds, and how often it has been asked."""
    return (runtime or default_runtime()).memory_stats(device)


def fallback_stats(
    device: _core.device | str = "auto", *, runtime: Runtime | None = None
) -> dict[str, dict[str, int]]:
    """For each operator that has run on the CPU in the device's place: how often, and what it
    copied."""
    return (runtime or default_runtime()).fallback_stats(device)


def empty_cache(device: _core.device | str = "auto", *, runtime: Runtime | None = None) -> None:
    """Gives the device's blocks in which no tensor lies back to its driver."""
    (runtime or default_runtime()).empty_cache(device)
