"""Converts between offsets into a text and lines with columns."""

import bisect
import re
from functools import cached_property
from typing import Any

from ..probe.protocol import Span

# Python ends lines at these only; `str.splitlines` would also split at a form feed.
LINE_END = re.compile(r"\r\n|\n|\r")


class Lines:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(match.end() for match in LINE_END.finditer(self.text))]

    @cached_property
    def newline(self) -> str:
        ends = LINE_END.findall(self.text) or ["\n"]
        return str(max(("\n", "\r\n", "\r"), key=ends.count))

    def line_start(self, number: int) -> int:
        return self._starts[number - 1] if number <= len(self._starts) else len(self.text)

    def line(self, number: int) -> str:
        return self.text[self.line_start(number) : self.line_start(number + 1)].rstrip("\r\n")

    def offset(self, line: int, column: int) -> int:
        """From a line and a column in UTF-8 bytes to an index into `text`."""
        before = self.line(line).encode()[:column].decode(errors="ignore")
        return self.line_start(line) + len(before)

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect.bisect_right(self._starts, offset)
        return line, len(self.text[self._starts[line - 1] : offset].encode())

    def span(self, start: int, end: int) -> Span:
        return Span(self.path, *self.position(start), *self.position(end))

    def offsets(self, where: Any) -> tuple[int, int]:
        """The start and end of a node or a span."""
        line, column, end_line, end_column = where[1:] if isinstance(where, Span) else extent(where)
        return self.offset(line, column), self.offset(end_line, end_column)


def extent(node: Any) -> tuple[int, int, int, int]:
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset
