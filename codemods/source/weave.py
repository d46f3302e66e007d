"""A file together with every edit proposed for it, so that any set of them can be read out.

Each character remembers which edit wrote it and which ones removed it. That gives the text to try,
the reference text and the text of each commit; and a place in one is a place in all the others.
"""

import bisect
import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

ORIGINAL = 0


class Anchor(NamedTuple):
    """One character, for good: the edit that wrote it, and its index in what that edit wrote."""

    author: int
    number: int


class _Piece(NamedTuple):
    author: int
    start: int
    end: int
    removers: frozenset[int] = frozenset()

    def size(self, edits: Collection[int]) -> int:
        is_written = self.author == ORIGINAL or self.author in edits
        return self.end - self.start if is_written and self.removers.isdisjoint(edits) else 0


class Weave:
    def __init__(self, text: str) -> None:
        self._written = {ORIGINAL: text}
        self._pieces = [_Piece(ORIGINAL, 0, len(text))]

    @property
    def version(self) -> int:
        return len(self._pieces)

    def view(self, edits: Collection[int]) -> "View":
        return View(tuple(self._pieces), self._written, frozenset(edits))

    def splice(self, edit: int, base: Collection[int], start: int, end: int, text: str) -> Anchor:
        """Have `edit` replace a range of the view of `base`. Returns where its text begins."""
        first, last = self._split(base, start), self._split(base, end)
        for index in range(first, last):
            piece = self._pieces[index]
            if piece.size(base):
                self._pieces[index] = piece._replace(removers=piece.removers | {edit})
        offset = len(self._written.setdefault(edit, ""))
        self._written[edit] += text
        if text:
            self._pieces.insert(first, _Piece(edit, offset, offset + len(text)))
        return Anchor(edit, offset)

    def _split(self, base: Collection[int], offset: int) -> int:
        """The index of the piece that begins with the character at an offset."""
        for index, piece in enumerate(self._pieces):
            size = piece.size(base)
            if offset < size:
                if offset == 0:
                    return index
                cut = piece.start + offset
                self._pieces[index : index + 1] = piece._replace(end=cut), piece._replace(start=cut)
                return index + 1
            offset -= size
        return len(self._pieces)


class View:
    """The text with some edits applied."""

    def __init__(
        self, pieces: Sequence[_Piece], written: dict[int, str], edits: frozenset[int]
    ) -> None:
        self._pieces = pieces
        self._sizes = [piece.size(edits) for piece in pieces]
        self._offsets = [0, *itertools.accumulate(self._sizes)]
        shown = itertools.compress(pieces, self._sizes)
        self.text = "".join(written[p.author][p.start : p.end] for p in shown)

    def anchor(self, offset: int) -> Anchor:
        offset = max(0, min(offset, len(self.text) - 1))
        index = min(bisect.bisect_right(self._offsets, offset), len(self._pieces)) - 1
        piece = self._pieces[index]
        return Anchor(piece.author, piece.start + offset - self._offsets[index])

    def offset(self, anchor: Anchor, after: bool = False) -> int:
        """Where a character begins or ends. If it is not in this view, where it would be."""
        for piece, offset, size in zip(self._pieces, self._offsets, self._sizes, strict=False):
            if piece.author == anchor.author and piece.start <= anchor.number < piece.end:
                return offset + (anchor.number - piece.start + after if size else 0)
        return 0

    def authors(self, start: int, end: int) -> Iterator[int]:
        """The edits that wrote any of a range."""
        for piece, offset, size in zip(self._pieces, self._offsets, self._sizes, strict=False):
            if size and offset < end and start < offset + size and piece.author != ORIGINAL:
                yield piece.author
