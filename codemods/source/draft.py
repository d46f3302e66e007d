"""All edits proposed in a run, across files, none of them written yet."""

import itertools
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ..errors import PallasFixError
from ..probe.protocol import Span
from . import encoding
from .lines import Lines
from .module import Module
from .weave import Anchor, View, Weave

_MODULES_KEPT = 16


class Region(NamedTuple):
    """A stretch of source that keeps its identity from one revision to the next."""

    path: str
    first: Anchor
    last: Anchor


class Draft:
    def __init__(self) -> None:
        self.files: dict[str, encoding.SourceFile] = {}
        self.weaves: dict[str, Weave] = {}
        self.needs: dict[int, set[int]] = {}  # The edits that each one builds on.
        self.paths: dict[int, set[str]] = {}
        # Imports and helpers that were added, by file and name, so that edits can share them.
        self.supports: dict[tuple[str, str], tuple[str, int]] = {}
        self.tidied: dict[tuple[str, frozenset[int]], int] = {}
        self._numbers = itertools.count(1)
        self._modules: dict[tuple[str, str], Module] = {}

    def file(self, path: str, data: bytes | None = None) -> encoding.SourceFile:
        """A file as it was when it was first read."""
        if path not in self.files:
            self.files[path] = encoding.decode(path, data or encoding.read_bytes(path))
            self.weaves[path] = Weave(self.files[path].text)
        return self.files[path]

    def module(self, path: str, text: str) -> Module:
        """Parsed files are large, so only the latest few are kept."""
        module = self._modules.pop((path, text), None) or Module(path, text)
        self._modules[path, text] = module
        if len(self._modules) > _MODULES_KEPT:
            del self._modules[next(iter(self._modules))]
        return module

    def new_edit(self, needs: Iterable[int] = ()) -> int:
        edit = next(self._numbers)
        self.needs[edit], self.paths[edit] = set(needs), set()
        return edit

    def closure(self, edits: Iterable[int]) -> frozenset[int]:
        found, pending = set(), list(edits)
        while pending:
            if (edit := pending.pop()) not in found:
                found.add(edit)
                pending += self.needs[edit]
        return frozenset(found)

    def is_added(self, region: Region) -> bool:
        """Whether a region stands for nothing in the original, as the lines of a helper do."""
        span = self.revision().span(region)
        return span.column == 0 and span[1:3] == span[3:]

    def revision(self, edits: Iterable[int] = ()) -> "Revision":
        return Revision(self, self.closure(edits))


class Revision:
    """The files with some edits applied."""

    def __init__(self, draft: Draft, edits: Collection[int]) -> None:
        self.draft, self.edits = draft, edits
        self.paths = sorted({path for edit in edits for path in draft.paths[edit]})
        self._views: dict[str, tuple[int, View]] = {}
        self._lines: dict[str, Lines] = {}

    def view(self, path: str) -> View:
        self.draft.file(path)
        weave = self.draft.weaves[path]
        # A view knows the characters of those edits that were made before it.
        if self._views.get(path, (-1,))[0] != weave.version:
            self._views[path] = weave.version, weave.view(self.edits)
        return self._views[path][1]

    @property
    def sources(self) -> dict[str, str]:
        return {path: self.view(path).text for path in self.paths}

    def module(self, path: str) -> Module:
        return self.draft.module(path, self.view(path).text)

    def region(self, path: str, start: int, end: int) -> Region:
        view = self.view(path)
        return Region(path, view.anchor(start), view.anchor(max(start, end - 1)))

    def region_of(self, span: Span) -> Region | None:
        """None for a file that cannot be read."""
        try:
            return self.region(span.path, *self.lines(span.path).offsets(span))
        except PallasFixError:
            return None

    def lines(self, path: str) -> Lines:
        if path not in self._lines:
            self._lines[path] = Lines(path, self.view(path).text)
        return self._lines[path]

    def span(self, region: Region) -> Span:
        view = self.view(region.path)
        start = view.offset(region.first)
        return self.lines(region.path).span(start, max(start, view.offset(region.last, after=True)))
