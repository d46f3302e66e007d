"""A parsed file: its nodes, and how to get from a place to them."""

import ast
import re
import sys
import warnings
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

from ..errors import PallasFixError
from ..probe.protocol import Span
from .files import shown
from .lines import LINE_END, Lines, extent

PLACEHOLDER = re.compile(r"_u\d+_\d+_")


class Module(Lines):
    def __init__(self, path: str, text: str) -> None:
        super().__init__(path, text)
        self.tree = _parse(path, text)
        self.quoted: dict[str, ast.AST] = {}
        self._children = cache(lambda node: list(_placed(node)))
        self.scopes: dict[ast.AST, dict[str, list[ast.AST]]] = {}  # Filled in by `names`.

    @cached_property
    def indentation(self) -> str:
        """One level, as this file writes it."""
        for node in self.tree.body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                indent = self.line(node.body[0].lineno)[: node.body[0].col_offset].lstrip("\f")
                if indent.isspace():
                    return indent
        return "    "

    @cached_property
    def declarations(self) -> list[ast.Global | ast.Nonlocal]:
        """The `global` and `nonlocal` statements."""
        matches = (m for word in ("global", "nonlocal") for m in re.finditer(word, self.text))
        nodes = dict.fromkeys(self.enclosing(self.span(*m.span()))[-1] for m in matches)
        return [node for node in nodes if isinstance(node, ast.Global | ast.Nonlocal)]

    def span_of(self, node: ast.AST) -> Span:
        return Span(self.path, *extent(node))

    def source(self, node: ast.AST) -> str:
        return self.text[slice(*self.offsets(node))]

    def quote(self, node: ast.AST) -> str:
        """A name that stands for the node's own text in a template."""
        name = "_u{}_{}_".format(*self.offsets(node))
        self.quoted[name] = node
        return name

    def enclosing(self, span: Span) -> list[ast.AST]:
        """The nodes that hold a span, outermost first. Found by descent, without a full walk."""
        path: list[ast.AST] = [self.tree]
        while child := next((c for c in self._children(path[-1]) if _holds(c, span)), None):
            path.append(child)
        return path

    def ancestors(self, node: ast.AST) -> list[ast.AST]:
        """The nodes around a node, innermost first."""
        path = self.enclosing(self.span_of(node))
        return path[: path.index(node) if node in path else None][::-1]

    def parent(self, node: ast.AST) -> ast.AST:
        return self.ancestors(node)[0]

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(n for n in (node, *self.ancestors(node)) if isinstance(n, ast.stmt))

    def node_at(self, span: Span) -> ast.AST | None:
        """The innermost node that holds a traced span."""
        innermost = self.enclosing(span)[-1]
        return None if innermost is self.tree else innermost

    def naming(self, *words: str) -> Iterator[ast.AST]:
        """The `mentions` of whole words."""
        # A pattern that starts with plain text is found several times faster than one with `\b`.
        present = (re.escape(word) for word in words if word in self.text)
        return self.mentions(*(re.compile(rf"{word}\b(?<!\w{word})") for word in present))

    def mentions(self, *patterns: re.Pattern[str]) -> Iterator[ast.AST]:
        """The names, attributes, keywords and imports whose text matches."""
        seen: set[ast.AST] = set()
        for match in (match for pattern in patterns for match in pattern.finditer(self.text)):
            node = self.enclosing(self.span(*match.span()))[-1]
            if isinstance(
                node, ast.Name | ast.Attribute | ast.alias | ast.keyword | ast.ImportFrom
            ):
                if node not in seen:
                    seen.add(node)
                    yield node


def _parse(path: str, text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(LINE_END.sub("\n", text) if "\r" in text else text)
    except SyntaxError as error:
        python = "Python {}.{}".format(*sys.version_info)
        message = f"{shown(path)}:{error.lineno or 1}: {python} cannot parse it: {error.msg}"
    except (RecursionError, MemoryError, ValueError):
        message = f"{shown(path)}: it is nested too deeply for Python to parse"
    raise PallasFixError(message)


def _holds(node: Any, span: Span) -> bool:
    if node.end_lineno < span.end_line:
        return False
    decorators = getattr(node, "decorator_list", None)
    start = (decorators[0].lineno, 0) if decorators else (node.lineno, node.col_offset)
    return bool(start <= span[1:3] and span[3:] <= (node.end_lineno, node.end_col_offset))


def _placed(node: ast.AST) -> Iterator[ast.AST]:
    """A node's children, looking through those that have no position, such as `arguments`."""
    for child in ast.iter_child_nodes(node):
        if hasattr(child, "lineno"):
            yield child
        else:
            yield from _placed(child)
