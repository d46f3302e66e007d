"""Remembers which lowered programs a compiler has accepted.

An entry is an empty file, named after a hash of all that the compiler was given. So it holds
nothing that could run or be corrupted, and a stale entry is never looked up. Refusals are not
kept: they are quick, and their places in the source are needed anyway.
"""

import contextlib
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path


class Cache:
    def __init__(self, folder: str | None, versions: Mapping[str, str]) -> None:
        self._folder = Path(folder) if folder else None
        self._versions = sorted(versions.items())

    def key(self, target: str, program: str) -> str:
        flags = [os.environ.get(name) for name in ("LIBTPU_INIT_ARGS", "XLA_FLAGS")]
        return hashlib.sha256(f"{self._versions}{flags}{target}{program}".encode()).hexdigest()

    def has(self, key: str) -> bool:
        return self._folder is not None and os.path.isfile(self._folder / key)

    def add(self, key: str) -> None:
        if self._folder is not None:
            with contextlib.suppress(OSError):  # A cache that cannot be written is only slower.
                self._folder.mkdir(parents=True, exist_ok=True)
                (self._folder / key).touch()
