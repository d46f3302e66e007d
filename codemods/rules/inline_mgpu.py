"""Finds the parts of an `inline_mgpu` in the source: its declaration, its body and its calls."""

import ast
import re
from collections.abc import Iterator

from ..probe.protocol import Span
from ..source import kernels, names
from ..source.module import Module
from .rule import Fault

_NAME = f"{names.PALLAS}.mosaic_gpu.inline_mgpu"


def is_declaration(module: Module, node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and names.qualified(module, node.func) == _NAME


def _declared(module: Module) -> Iterator[tuple[names.Function, ast.Call]]:
    for mention in kernels.mentions_of(module, re.compile(r"inline_mgpu\b")):
        call = module.parent(mention)
        if isinstance(call, ast.Call) and is_declaration(module, call):
            yield from ((body, call) for body in bodies(module, call))


def _users(module: Module, node: ast.expr) -> list[ast.expr]:
    """An expression, or the uses of the name that it is assigned to."""
    match module.parent(node):
        case ast.Assign([ast.Name(name) as target]):
            return list(names.uses(module, target, name))
    return [node]


def bodies(module: Module, declaration: ast.Call) -> Iterator[names.Function]:
    for use in _users(module, declaration):
        parent = module.parent(use)
        if isinstance(parent, ast.FunctionDef) and use in parent.decorator_list:
            yield parent
        elif isinstance(parent, ast.Call) and parent.func is use:
            yield from filter(None, [kernels.kernel_of(module, parent).function])


def calls(module: Module, declaration: ast.Call) -> Iterator[ast.Call]:
    for use in _users(module, declaration):
        parent = module.parent(use)
        if isinstance(parent, ast.FunctionDef):
            wrappers: list[ast.expr] = list(names.uses(module, parent, parent.name))
        else:
            wrappers = _users(module, parent) if isinstance(parent, ast.Call) else []
        yield from (
            c for w in wrappers if isinstance(c := module.parent(w), ast.Call) and c.func is w
        )


def body_at(fault: Fault, first_line: Span) -> tuple[Module, names.Function, ast.Call] | None:
    """The traced body and its declaration. None unless it has exactly one."""
    if (found := fault.locate(first_line)) is None:
        return None
    module, line = found[0], found[1].line
    matches = [
        (module, body, declaration)
        for body, declaration in _declared(module)
        if line in (body.lineno, *(d.lineno for d in getattr(body, "decorator_list", ())))
    ]
    return matches[0] if len(matches) == 1 else None
