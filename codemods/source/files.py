"""Finds the Python files under the named paths, and decides which may be edited."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ..errors import PallasFixError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_SKIPPED = {"site-packages", "dist-packages", "node_modules", "__pycache__"}
_BUILDS = {"build", "dist", "_build"}


class Tree:
    """The files that a run may report and edit. All paths are real and absolute."""

    def __init__(self, paths: Sequence[str], root: str, excludes: Sequence[str] = ()) -> None:
        """`excludes` are gitignore patterns, relative to `root`."""
        for path in paths:
            if not os.path.exists(path):
                raise PallasFixError(f"{path}: no such file or folder")
            if not os.path.isdir(path) and not os.path.isfile(path):
                raise PallasFixError(f"{path}: not a regular file")
        self.folders = [os.path.realpath(path) for path in paths if os.path.isdir(path)]
        self.named = [os.path.realpath(path) for path in paths if not os.path.isdir(path)]
        self._linked = {os.path.realpath(path) for path in paths if os.path.islink(path)}
        self._root, self._excludes = root, _patterns(excludes)

    @cached_property
    def files(self) -> list[str]:
        found = [path for folder in self.folders for path in _listed(folder)]
        return [path for path in sorted({*self.named, *found}) if not self._is_excluded(path)]

    @cached_property
    def _members(self) -> frozenset[str]:
        return frozenset(self.files)

    def __contains__(self, path: object) -> bool:
        return path in self._members

    def _is_excluded(self, path: str) -> bool:
        if self._excludes is None or not is_under(path, self._root):
            return False
        return self._excludes.match_file(os.path.relpath(path, self._root))

    def why_not_editable(self, path: str) -> str | None:
        if not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep)):
            return "it is in an installed package"
        if path not in self:
            return "it is outside the named paths, or excluded; name it too, and it can be"
        if path in self._linked and not is_under(path, os.path.realpath(".")):
            return "it is behind a link that leads out of this folder"
        return None


def is_under(path: str, folder: str) -> bool:
    return path.startswith(folder.rstrip(os.sep) + os.sep)


def shown(path: str) -> str:
    """A path as users expect to read it: relative, if it is below the working folder."""
    here = os.path.realpath(".")
    return os.path.relpath(path, here) if is_under(path, here) else path


def _patterns(lines: Sequence[str]) -> "GitIgnoreSpec | None":
    if not lines:
        return None
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(lines)
    except ValueError as error:
        raise PallasFixError(f"bad pattern of files to leave out: {error}") from None


def _listed(top: str) -> list[str]:
    """Inside a repository git knows best what is ignored. Elsewhere `.gitignore`s are read."""
    known = _known_to_git(top)
    return [path for path in _walk(top, None if known else ()) if not known or path in known]


def _known_to_git(top: str) -> set[str]:
    folder = top
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return set()
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", "*.py"]
    try:
        listing = subprocess.run(command, cwd=top, capture_output=True).stdout
    except OSError:
        return set()
    return {os.path.join(top, os.fsdecode(name)) for name in listing.split(b"\0") if name}


def _walk(folder: str, ignores: "tuple[tuple[str, GitIgnoreSpec], ...] | None") -> Iterator[str]:
    try:
        entries = {entry.name: entry for entry in os.scandir(folder)}
    except OSError as error:
        raise PallasFixError(f"{shown(folder)}: {error.strerror}") from None
    if ignores is not None and ".gitignore" in entries and entries[".gitignore"].is_file():
        with open(entries[".gitignore"], encoding="utf-8-sig", errors="replace") as file:
            spec = _patterns(file.read().splitlines())
        ignores += ((folder, spec),) if spec else ()
    for name, entry in entries.items():
        # A link is never followed: what it leads to is either found anyway, or out of the tree.
        is_folder = entry.is_dir(follow_symlinks=False)
        if not is_folder and not (name.endswith(".py") and entry.is_file(follow_symlinks=False)):
            continue
        if ignores and _is_ignored(entry.path + os.sep * is_folder, ignores):
            continue
        if not is_folder:
            yield entry.path
        elif not _is_not_source(entry.path, name):
            yield from _walk(entry.path, ignores)


def _is_ignored(path: str, ignores: "Sequence[tuple[str, GitIgnoreSpec]]") -> bool:
    verdicts = (spec.check_file(path[len(top) + 1 :]).include for top, spec in reversed(ignores))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _is_not_source(folder: str, name: str) -> bool:
    def has(entry: str) -> bool:
        return os.path.exists(os.path.join(folder, entry))

    if name in _SKIPPED or name.startswith(".") or name.endswith(".egg-info"):
        return True
    return (name in _BUILDS and not has("__init__.py")) or has("pyvenv.cfg") or has("conda-meta")
