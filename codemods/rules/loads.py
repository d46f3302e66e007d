"""Finds the ref that a value was loaded from, if it is sure to hold that value still."""

import ast
import types
from typing import NamedTuple

from ..source import names
from ..source.change import Change
from .rule import Fault, Rewrite


class Load(NamedTuple):
    fault: Fault
    ref: str  # A template for the ref.
    cleanup: list[Change]

    def rewrite(self, template: str, before: str) -> Rewrite:
        change = Change(self.fault.module, self.fault.node, template, before)
        return Rewrite("index-ref", [*self.cleanup, change])


def behind(fault: Fault, value: ast.expr) -> Load | None:
    module = fault.module
    match names.value_of(module, value) or value:
        case ast.Subscript(
            ast.Name(name) as ref,
            ast.Slice(None, None, None) | ast.Constant(value=types.EllipsisType()),
        ) as load:
            scope, bound = names.lookup(module, name, ref)
        case _:
            return None
    if load is value:  # Nothing can happen between this load and its index.
        return Load(fault, module.quote(ref), [])
    if len(bound) != 1 or names.lookup(module, name, fault.node)[0] is not scope:
        return None
    if not _is_only_read(fault, scope, bound[0], name):
        return None
    assert isinstance(value, ast.Name)
    home, [binding] = names.lookup(module, value.id, value)
    statement = module.parent(binding)
    is_last_use = names.uses(module, binding, value.id) == [value] and home is not module.tree
    cleanup = (
        [Change(module, statement, "")] if is_last_use and isinstance(statement, ast.Assign) else []
    )
    return Load(fault, module.quote(ref), cleanup)


def _is_only_read(fault: Fault, scope: ast.AST | None, parameter: ast.AST, name: str) -> bool:
    """A parameter of the kernel itself, so that it has no other name, that is only ever indexed."""
    module, launch = fault.module, fault.launch
    first = (
        min(n.lineno for n in (scope, *getattr(scope, "decorator_list", ())))
        if isinstance(scope, names.Function)
        else 0
    )
    kernel = launch.function and fault.locate(launch.function)
    if not (
        kernel
        and kernel[0] is module
        and kernel[1].line == first
        and isinstance(parameter, ast.arg)
    ):
        return False
    if "input_output_aliases" in module.text or launch.aliases:
        return False
    accesses = map(module.parent, names.uses(module, parameter, name))
    return all(
        (isinstance(access, ast.Subscript) and isinstance(access.ctx, ast.Load))
        or (isinstance(access, ast.Attribute) and access.attr in ("shape", "dtype", "ndim", "size"))
        for access in accesses
    )
