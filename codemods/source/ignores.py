"""Reads `# pallas-fix: ignore[RULE, ...]` comments."""

import ast
import io
import re
import tokenize
from collections.abc import Collection

from ..errors import PallasFixError, unknown
from .files import shown
from .module import Module

_MARK = re.compile(r"#\s*pallas-fix\s*:(.*)")
_IGNORE = re.compile(r"\s*ignore\s*(?:\[([^\[\]]*)\])?(?![\w\[-])(?!\s*\[)")


def read(module: Module, rules: Collection[str]) -> dict[int, frozenset[str]]:
    """The rules that are ignored on each line. A comment on its own line is about the next one."""
    if "pallas-fix" not in module.text:
        return {}
    ignored: dict[int, frozenset[str]] = {}
    lines = io.StringIO(module.text, newline=None)
    for token in tokenize.generate_tokens(lines.readline):
        if token.type == tokenize.COMMENT and (mark := _MARK.search(token.string)):
            line = token.start[0]
            try:
                named = parse(mark[1], rules)
            except PallasFixError as error:
                raise PallasFixError(f"{shown(module.path)}:{line}: {error}") from None
            line += token.line.lstrip().startswith("#")
            ignored[line] = ignored.get(line, frozenset()) | named
    return ignored


def parse(directive: str, rules: Collection[str]) -> frozenset[str]:
    match = _IGNORE.match(directive)
    if match is None:
        raise PallasFixError("expected `# pallas-fix: ignore` or `# pallas-fix: ignore[RULE, ...]`")
    if match[1] is None:
        return frozenset(rules)
    named = [name.strip() for name in match[1].split(",")]
    for name in named:
        if name not in rules:
            raise unknown("rule", name, sorted(rules))
    return frozenset(named)


def lines_of(module: Module, node: ast.AST) -> range:
    """The lines on which a comment is about a node: its statement's, but not a whole block's."""
    statement = module.statement(node)
    span = module.span_of(node if hasattr(statement, "body") else statement)
    return range(span.line, (span.line if hasattr(node, "body") else span.end_line) + 1)
