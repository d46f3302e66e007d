"""Writes a helper function from the library in the style of the user's file."""

import ast
import re
from collections.abc import Sequence

import libcst as cst
from libcst import matchers as m

from . import calls, imports, templates
from .module import Module


def local_names(source: str) -> set[str]:
    nodes = list(ast.walk(ast.parse(source)))
    stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return stored | {n.arg for n in nodes if isinstance(n, ast.arg)}


def _innermost(function: str) -> str:
    return function.rpartition("[")[2].rstrip("]")


def name_for(helper: str, function: str | None) -> str:
    """`_op_zero_point`, written for `jnp.dot`, is `_dot_zero_point`. A `__variant` is left out."""
    outer, bracket, inner = (function or "").removesuffix("]").partition("[")
    stem = name_for(outer, inner) if bracket else outer.rpartition(".")[2]
    word = f"_{stem.lstrip('_')}" if function else ""
    return re.sub("^_op(?=_)", word, helper).partition("__")[0]


def instantiate(
    source: str, function: str | None, spell: templates.Speller, assume: bool
) -> cst.FunctionDef:
    """The helper without annotations, and written for `function` in place of its `op`."""
    helper = cst.parse_statement(source).visit(_Plain(function, assume))
    assert isinstance(helper, cst.FunctionDef)
    respelled = templates.respell(helper, spell)
    assert isinstance(respelled, cst.FunctionDef)
    return respelled


class _Plain(cst.CSTTransformer):
    def __init__(self, function: str | None, assume: bool) -> None:
        self.function, self.assume = function, assume

    def leave_Param(self, node: cst.Param, updated: cst.Param) -> cst.Param | cst.RemovalSentinel:
        if self.function and node.name.value == "op":
            return cst.RemoveFromParent()
        default = cst.MaybeSentinel.DEFAULT
        tight = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))
        return updated.with_changes(
            annotation=None,
            equal=tight if node.default else default,
            comma=default,
            whitespace_after_param=cst.SimpleWhitespace(""),
        )

    def leave_ParamStar(self, node: cst.ParamStar, updated: cst.ParamStar) -> cst.ParamStar:
        return cst.ParamStar()

    def leave_FunctionDef(self, node: cst.FunctionDef, updated: cst.FunctionDef) -> cst.FunctionDef:
        return updated.with_changes(returns=None, whitespace_before_params=cst.SimpleWhitespace(""))

    def leave_Name(self, node: cst.Name, updated: cst.Name) -> cst.BaseExpression:
        return calls.parse(self.function) if self.function and node.value == "op" else updated

    def visit_Param(self, node: cst.Param) -> bool:
        return False

    def leave_SimpleString(
        self, node: cst.SimpleString, updated: cst.SimpleString
    ) -> cst.SimpleString:
        if self.function and node.value.startswith('"""'):
            return updated.with_changes(
                value=re.sub(r"\bop\b", _innermost(self.function), node.value)
            )
        return updated

    def leave_If(self, node: cst.If, updated: cst.If) -> cst.BaseStatement:
        """With dtypes assumed, the guard that hands other callers to `op` becomes an assertion."""
        fallback = m.SimpleStatementLine([m.Return(m.Call(m.Name("op")))])
        is_guard = m.matches(node.body, m.IndentedBlock([fallback])) and "dtype" in calls.code(
            node.test
        )
        if not (self.assume and is_guard):
            return updated
        return cst.SimpleStatementLine([cst.Assert(_negated(updated.test))])


def _negated(test: cst.BaseExpression) -> cst.BaseExpression:
    match test:
        case cst.UnaryOperation(operator=cst.Not(), expression=inner):
            return inner if "\n" in calls.code(inner) else inner.with_changes(lpar=(), rpar=())
        case cst.Comparison(comparisons=[cst.ComparisonTarget(operator=cst.NotIn()) as target]):
            return test.with_changes(comparisons=[target.with_changes(operator=cst.In())])
    return calls.parse(f"not ({calls.code(test)})")


def styled(helper: cst.FunctionDef, name: str, module: Module, own_imports: Sequence[str]) -> str:
    docstring, *rest = helper.body.body
    body = [docstring, *map(cst.parse_statement, own_imports), *rest]
    text = calls.code(
        helper.with_changes(name=cst.Name(name), body=helper.body.with_changes(body=body))
    )
    unit = module.indentation
    return re.sub(r"(?m)^(?:    )+", lambda indent: unit * (len(indent[0]) // 4), text)


def insertion(
    module: Module, text: str, at: ast.AST, needs: Sequence[ast.AST]
) -> imports.Insertion:
    """Above the file's first definition, so that the helper exists before anything runs."""
    home = imports.top_level(module, at)
    floor = max((module.span_of(node).line for node in needs), default=0)
    first = next(
        node
        for node in module.tree.body
        if node is home
        or (isinstance(node, ast.FunctionDef | ast.ClassDef) and node.lineno > floor)
    )
    offset = imports.above(module, first)
    gap = re.search(r"(?:\r\n|\n|\r){0,3}\Z", module.text[max(0, offset - 6) : offset])
    blank_lines = len(re.findall(r"\r\n|\n|\r", gap[0])) - 1 if gap else 0
    if blank_lines > 0 or offset == 0:
        return imports.Insertion(offset, text + "\n" * (blank_lines if offset else 2))
    return imports.Insertion(offset, f"\n\n{text}\n\n")


def is_defined(module: Module, text: str, name: str) -> ast.FunctionDef | None:
    """The same function, as an earlier run wrote it, even if it has been formatted since."""
    wanted = ast.dump(ast.parse(text).body[0])
    for node in module.tree.body:
        if isinstance(node, ast.FunctionDef) and node.name == name and ast.dump(node) == wanted:
            return node
    return None
