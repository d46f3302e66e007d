"""Pieces of templates that several rules write."""

import ast

from ..source import facts, names
from ..source.module import Module
from ..source.operation import Operation

_ALIASES = {"jax.numpy": "jnp", "jax.lax": "lax", "operator": "operator"}


def cast(module: Module, value: ast.expr, dtype: str) -> str:
    """`value.astype(dtype)`, unless some caller may pass a Python number, which has no methods."""
    if facts.is_array(module, value):
        return f"{module.quote(value)}.astype({dtype})"
    return f"lax.convert_element_type({module.quote(value)}, {dtype})"


def is_dtype(module: Module, node: ast.expr) -> bool:
    """Whether an expression is a dtype for every caller, and never None."""
    node = names.followed(module, node)
    is_attribute = isinstance(node, ast.Attribute) and node.attr == "dtype"
    return bool(facts.literal_dtype(module, node)) or (
        is_attribute and "self" not in module.source(node)
    )


def known_function(operation: Operation) -> str | None:
    """The operation's function in a template's terms, if a helper can be written for it."""
    package, _, name = operation.function.rpartition(".")
    return f"{_ALIASES[package]}.{name}" if package in _ALIASES else None


def through(operation: Operation, helper: str) -> str:
    """The operation, done by an `_op_` helper: written for its function, or given it."""
    if function := known_function(operation):
        return operation.call(f"{helper}[{function}]")
    return operation.call(helper, first=[operation.callee])


def reference_to(operation: Operation, function: str) -> ast.expr | None:
    """Where a function is named, if the operation calls it through the likes of `partial`."""
    if not isinstance(operation.node, ast.Call):
        return None
    callee = names.followed(operation.module, operation.node.func)
    while isinstance(callee, ast.Call) and callee.args:
        callee = callee.args[0]
    return callee if names.qualified(operation.module, callee) == function else None
