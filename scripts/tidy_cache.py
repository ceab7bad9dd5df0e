"""Remembers which sources clang-tidy found clean, for as long as nothing that it read changes."""

import functools
import hashlib
import json
import os
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path

Flags = tuple[str, ...]

# Paths are stored without the checkout's own, so that every clone shares the records.
ROOT, ROOT_MARK = str(Path.cwd()), "<root>"
FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "opyard" / "tidy"


def digest(text: str) -> str:
    return hashlib.sha256(text.replace(ROOT, ROOT_MARK).encode()).hexdigest()


@functools.cache
def digest_of(path: Path) -> str | None:
    return digest(path.read_text(errors="replace")) if path.is_file() else None


def files_by_name() -> dict[str, list[str]]:
    """All that Git does not ignore."""
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "-z"]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found: dict[str, list[str]] = {}
    for path in sorted(filter(None, listing.split("\0"))):
        found.setdefault(Path(path).name, []).append(path)
    return found


class CleanSources:
    def __init__(self, settings: str, flags: dict[Path, list[Flags]]) -> None:
        """`settings` is all that a verdict depends on besides a source's flags and files."""
        self._settings = settings
        self._flags = flags
        self._namesakes = files_by_name()
        self._started = time.time()

    def _can_know(self, source: Path) -> bool:
        """clang-tidy guesses the flags that it lacks, and does not list a header that is forced."""
        flags = self._flags.get(source, [])
        return bool(flags) and not any("-include" in each for each in flags)

    def _record_of(self, source: Path) -> Path:
        key = (self._settings, str(source), self._flags[source], digest_of(source))
        return FOLDER / digest(repr(key))

    def _state_of(self, file: Path) -> list[object]:
        """A new file of its name may be the one that an #include finds now."""
        return [digest_of(file), self._namesakes.get(file.name)]

    def has(self, source: Path) -> bool:
        if not self._can_know(source):
            return False
        try:
            files = json.loads(self._record_of(source).read_text())
        except (OSError, ValueError):
            return False
        return all(
            self._state_of(Path(path.replace(ROOT_MARK, ROOT))) == was for path, was in files
        )

    def add(self, source: Path, read: Iterable[Path]) -> None:
        files = sorted({source, *read})
        # What was saved since the start may not be what clang-tidy read.
        is_settled = all(file.is_file() and file.stat().st_mtime < self._started for file in files)
        if not is_settled or not self._can_know(source):
            return
        record = [(str(file).replace(ROOT, ROOT_MARK), self._state_of(file)) for file in files]
        FOLDER.mkdir(parents=True, exist_ok=True)
        self._record_of(source).write_text(json.dumps(record))
