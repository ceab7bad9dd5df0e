"""Remembers which sources clang-tidy found clean, for as long as nothing that it read changes."""

import functools
import hashlib
import json
import os
import time
from collections.abc import Iterable
from pathlib import Path

# Paths are stored without the checkout's own, so that every clone shares the records.
ROOT, ROOT_MARK = str(Path.cwd()), "<root>"
FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "opyard" / "tidy"


def digest(text: str) -> str:
    return hashlib.sha256(text.replace(ROOT, ROOT_MARK).encode()).hexdigest()


@functools.cache
def digest_of(path: Path) -> str | None:
    return digest(path.read_text(errors="replace")) if path.is_file() else None


class CleanSources:
    def __init__(self, settings: str) -> None:
        """`settings` is all that a verdict depends on besides a source's flags and files."""
        self._settings = settings
        self._started = time.time()

    def _record_of(self, source: Path, flags: tuple[str, ...]) -> Path:
        return FOLDER / digest(repr((self._settings, str(source), flags, digest_of(source))))

    def has(self, source: Path, flags: tuple[str, ...]) -> bool:
        try:
            headers = json.loads(self._record_of(source, flags).read_text())
        except (OSError, ValueError):
            return False
        return all(digest_of(Path(path.replace(ROOT_MARK, ROOT))) == was for path, was in headers)

    def add(self, source: Path, flags: tuple[str, ...], headers: Iterable[Path]) -> None:
        files = sorted({source, *headers})
        # What was saved since the start may not be what clang-tidy read.
        if not all(file.is_file() and file.stat().st_mtime < self._started for file in files):
            return
        record = [(str(file).replace(ROOT, ROOT_MARK), digest_of(file)) for file in files]
        FOLDER.mkdir(parents=True, exist_ok=True)
        self._record_of(source, flags).write_text(json.dumps(record))
