"""Turns a template into the text for one place: the file's names, and enough parentheses."""

import ast
import re
from collections.abc import Callable, Sequence

import libcst as cst

from . import calls
from .change import CannotEdit
from .module import PLACEHOLDER, Module

# Gives the file's spelling of one of our names, optionally specialised for a function.
Speller = Callable[[str, str | None], str | None]

_WIDTH = 100
_PRIMARY = ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.List | ast.Dict
_OPERATORS = cst.BinaryOperation | cst.UnaryOperation | cst.Comparison | cst.ComparisonTarget


def parse(template: str) -> cst.CSTNode:
    try:
        return calls.parse(template)
    except CannotEdit:
        return cst.parse_statement(template).body[0]  # type: ignore[index]


def render(module: Module, template: str, spell: Speller) -> str:
    return calls.code(parse(template).visit(_Renderer(module, spell)))  # type: ignore[arg-type]


def respell(node: cst.CSTNode, spell: Speller) -> cst.CSTNode:
    return node.visit(_Renderer(None, spell))  # type: ignore[return-value]


class _Renderer(cst.CSTTransformer):
    def __init__(self, module: Module | None, spell: Speller) -> None:
        self.module, self.spell = module, spell
        self.path: list[cst.CSTNode] = []

    def on_visit(self, node: cst.CSTNode) -> bool:
        self.path.append(node)
        return self._specialised(node) is None

    def on_leave(self, node: cst.CSTNodeT, updated: cst.CSTNodeT) -> cst.CSTNodeT:
        self.path.pop()
        parent = self.path[-1] if self.path else None
        if found := self._specialised(node):
            return calls.parse(self.spell(*found) or "")  # type: ignore[return-value]
        if isinstance(updated, cst.Call) and updated.lpar and isinstance(parent, cst.Attribute):
            return updated.with_changes(lpar=(), rpar=())  # As in `(f(x)).astype(t)`.
        is_label = node in (getattr(parent, field, None) for field in ("attr", "keyword", "name"))
        if not isinstance(node, cst.Name) or is_label:
            return updated
        if self.module and PLACEHOLDER.fullmatch(node.value):
            if not node.lpar and self._needs_parentheses(self.module, node, parent):
                return updated.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
        elif (spelled := self.spell(node.value, None)) is not None:
            return calls.parse(spelled)  # type: ignore[return-value]
        return updated

    def _specialised(self, node: cst.CSTNode) -> tuple[str, str] | None:
        match node:
            case cst.Subscript(value=cst.Name(value=name), slice=[index]) if name.startswith(
                "_op_"
            ):
                return name, calls.code(index)
        return None

    def _needs_parentheses(
        self, module: Module, name: cst.Name, parent: cst.CSTNode | None
    ) -> bool:
        operand = module.quoted[name.value]
        source = module.source(operand)
        if isinstance(parent, cst.Index):
            return False
        if isinstance(operand, ast.Tuple | ast.GeneratorExp):
            return not _is_wrapped(source)
        if isinstance(operand, ast.NamedExpr | ast.Yield | ast.YieldFrom):
            return True
        in_brackets = any(isinstance(node, cst.Arg | cst.Index | cst.Element) for node in self.path)
        if not in_brackets and not _stands_alone(source):
            return True
        if isinstance(parent, cst.Attribute | cst.Subscript | cst.Call):
            return not isinstance(operand, _PRIMARY)
        if isinstance(parent, _OPERATORS | cst.IfExp | cst.StarredElement):
            return not isinstance(operand, _PRIMARY | ast.Constant)
        return False


def _is_wrapped(source: str) -> bool:
    return source.startswith("(") and _stands_alone(source) and _stands_alone(f"[{source[1:-1]}\n]")


def _stands_alone(source: str) -> bool:
    """Whether it needs no brackets around its line breaks."""
    try:
        ast.parse(re.sub(r"\r\n?", "\n", source), mode="eval")
    except SyntaxError:
        return False
    return True


def fitted(module: Module, node: ast.AST, text: str) -> tuple[int, int, str]:
    """The range that `text` replaces, and the text with the parentheses that its place needs."""
    start, end = module.offsets(node)
    if not isinstance(node, ast.expr):
        return start, end, text
    parent = module.parent(node)
    is_tight = isinstance(parent, ast.BinOp | ast.UnaryOp | ast.Compare | ast.Attribute | ast.Await)
    is_tight |= node in (getattr(parent, "func", None), *_subscripted(parent))
    is_grouped = is_tight and module.text[start - 1] + module.text[end : end + 1] == "()"
    if isinstance(ast.parse(f"({text}\n)", mode="eval").body, _PRIMARY):
        follows_keyword = start > 1 and module.text[start - 2].isalnum()
        unwrap = (
            is_grouped
            and not follows_keyword
            and isinstance(node, ast.BinOp | ast.Compare | ast.UnaryOp)
        )
        return start - unwrap, end + unwrap, text
    return start, end, f"({text})" if is_tight and not is_grouped else text


def folded(module: Module, start: int, end: int, text: str, length: int) -> str:
    """A call with its arguments on lines of their own, if the edit made its line too long.

    `length` is that of `text` with its operands written out.
    """
    line = module.line(module.position(start)[0])
    limit = max(_WIDTH, *map(len, module.text.splitlines()))
    node = parse(text)
    call = node.value if isinstance(node, cst.Assign) else node
    is_one_line = "\n" not in text and module.position(start)[0] == module.position(end)[0]
    if not (is_one_line and isinstance(call, cst.Call) and len(call.args) > 1):
        return text
    if len(line) - (end - start) + length <= limit:
        return text
    outer = line[: len(line) - len(line.lstrip())]
    inner, arguments = outer + module.indentation, _listed(call.args)
    if not text.endswith(f"({arguments})"):
        return text
    head = text[: -len(arguments) - 1]
    if len(inner) + length - len(head) > limit + 1:
        arguments = f",\n{inner}".join(_listed([arg]).rstrip(", ") for arg in call.args) + ","
    return f"{head}\n{inner}{arguments}\n{outer})"


def _listed(args: Sequence[cst.Arg]) -> str:
    return calls.code(cst.Call(cst.Name("f"), args))[2:-1]


def _subscripted(node: ast.AST) -> list[ast.expr]:
    return [node.value] if isinstance(node, ast.Subscript) else []
