"""What the source alone proves about an expression, whoever calls it."""

import ast
import re

from . import names
from .module import Module

_DTYPE = re.compile(r"(?:(?:jax\.)?numpy\.|ml_dtypes\.)?(u?int\d+|b?float\d+(?:_\w+)?|bool)_?")
_PURE_BUILTINS = {"slice", "len", "range", "min", "max", "int", "float", "tuple", "abs"}
_PURE_METHODS = {"astype", "reshape", "transpose", "sum", "max", "min", "squeeze"}
_WRITES = re.compile(r"store|swap|atomic|random|copy|signal|wait|print|update|\.set|callback|loop")
_ARRAY_MAKERS = ("jax.numpy.", "jax.lax.", "jax.nn.", f"{names.PALLAS}.")


def literal_dtype(module: Module, node: ast.expr) -> str | None:
    """The dtype that an expression always names."""
    node = names.followed(module, node)
    if isinstance(node, ast.Call) and len(node.args) == 1:
        is_dtype = (names.qualified(module, node.func) or "").endswith("numpy.dtype")
        return literal_dtype(module, node.args[0]) if is_dtype else None
    name = node.value if isinstance(node, ast.Constant) else names.qualified(module, node)
    match = _DTYPE.fullmatch(name) if isinstance(name, str) else None
    return match[1] if match else None


def cast(node: ast.expr) -> tuple[ast.expr, ast.expr] | None:
    """The value and the dtype of `value.astype(dtype)`."""
    match node:
        case ast.Call(ast.Attribute(value, "astype"), [dtype], []):
            return value, dtype
    return None


def pinned_dtype(module: Module, node: ast.expr) -> str | None:
    """The dtype that a value has for every caller."""
    node = names.followed(module, node)
    if isinstance(node, ast.Attribute) and node.attr in ("T", "mT"):
        node = names.followed(module, node.value)
    found = cast(node)
    return literal_dtype(module, found[1]) if found else None


def is_array(module: Module, node: ast.expr, depth: int = 0) -> bool:
    """Whether a traced value is an array for every caller, and never a Python number."""
    if depth > 20:
        return False
    match node:
        case ast.Name(name):
            bound = names.lookup(module, name, node)[1]
            made = [b for b in bound if not isinstance(module.parent(b), ast.AugAssign)]
            values = [names.assigned(module, b) if isinstance(b, ast.Name) else None for b in made]
            return bool(values) and all(v and is_array(module, v, depth + 5) for v in values)
        case ast.Subscript(value, index):
            is_shape = isinstance(value, ast.Attribute) and value.attr == "shape"
            is_ref = isinstance(value, ast.Name) and value.id.lower().endswith("ref")
            return not is_shape and (is_ref or _is_array_index(module, index))
        case ast.BinOp(left, _, right):
            return is_array(module, left, depth + 1) or is_array(module, right, depth + 1)
        case ast.UnaryOp(_, value) | ast.Attribute(value, "T"):
            return is_array(module, value, depth + 1)
        case ast.Call(function):
            is_method = isinstance(function, ast.Attribute) and function.attr in _PURE_METHODS
            return is_method or (names.qualified(module, function) or "").startswith(_ARRAY_MAKERS)
    return False


def _is_array_index(module: Module, index: ast.expr) -> bool:
    """An index that no list or dictionary of numbers takes."""
    index = names.followed(module, index)
    is_ellipsis = isinstance(index, ast.Constant) and index.value is ...
    is_pallas = isinstance(index, ast.Call) and is_array(module, index)
    return is_ellipsis or is_pallas or isinstance(index, ast.Slice | ast.Tuple)


def is_pure(module: Module, node: ast.AST) -> bool:
    """Whether evaluating an expression twice, or a little later, changes nothing."""
    pending = [node]
    while pending:
        part = pending.pop()
        pending += [] if isinstance(part, ast.Lambda) else ast.iter_child_nodes(part)
        if isinstance(part, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom):
            return False
        if isinstance(part, ast.Call) and not _is_pure_function(module, part.func):
            return False
    return True


def _is_pure_function(module: Module, function: ast.expr) -> bool:
    if name := names.qualified(module, function):
        return name.startswith(_ARRAY_MAKERS) and not _WRITES.search(name)
    if isinstance(function, ast.Name):
        return function.id in _PURE_BUILTINS and not names.lookup(module, function.id, function)[1]
    return isinstance(function, ast.Attribute) and function.attr in _PURE_METHODS


def argument(call: ast.Call, position: int | None, *keywords: str) -> ast.expr | None:
    """A call's argument, however it is passed. None if `*` hides which one it is."""
    if position is not None and position < len(call.args):
        is_hidden = any(isinstance(arg, ast.Starred) for arg in call.args[: position + 1])
        return None if is_hidden else call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.arg in keywords), None)


def has_stars(call: ast.Call) -> bool:
    stars = (isinstance(arg, ast.Starred) for arg in call.args)
    return any(stars) or any(keyword.arg is None for keyword in call.keywords)


def means_the_same(module: Module, node: ast.expr, at: ast.AST) -> bool:
    """Whether an expression, written again at another place, has the same value there."""
    for part in ast.walk(node):
        if isinstance(part, ast.Name):
            here, there = (names.lookup(module, part.id, place) for place in (part, at))
            is_import = all(isinstance(binding, ast.alias) for binding in here[1])
            if here != there or (len(here[1]) > 1 and not is_import):
                return False
    return is_pure(module, node)
