"""The body of an `inline_mgpu` gives another dtype than its `return_type` declares.

    Lane:      Array dtype mismatch: expected bf16 got f32
    Warpgroup: Expected type vector<256xf32> ...

The first message reads backwards: "expected" is what the body gave, and "got" is the declaration.

With `inline_mgpu` declared float32 around a body that gives bfloat16, the rest of the kernel has
been traced as float32. Changing the declaration, as error pages advise, would change the dtype of
everything after it. So the edit casts inside the body, to the dtype that is declared.
"""

import ast
import re
from collections.abc import Iterator

from ..probe.protocol import READINGS, Span
from ..source import facts, names
from ..source.change import CannotEdit, Change
from ..source.module import Module
from . import dtypes, inline_mgpu
from .rule import Fault, Rewrite, Rule

_ERRORS = ("Array dtype mismatch: expected", "Expected type vector<")


def diagnose(fault: Fault) -> str | None:
    if fault.primitive != "inline_mgpu" or not re.search("|".join(_ERRORS), fault.message):
        return None
    declared = dtypes.listed(result.dtype for result in fault.equation.results)
    given = re.search(r"mismatch: expected (\w+)|vector<(?:\d+x)*(\w+)>\)", fault.message)
    name = given[1] or given[2] if given else "another dtype"
    name = re.sub(r"^(b?)f(?=\d)", r"\1float", re.sub(r"^i(?=\d)", "int", name))
    return f"this inline_mgpu is declared {declared}, but its body gives {name}"


def rewrites(fault: Fault) -> Iterator[Rewrite]:
    body = fault.equation.params["mgpu_fn"]
    if not isinstance(body, Span) or not (found := inline_mgpu.body_at(fault, body)):
        return
    module, function, declaration = found
    declared = facts.argument(declaration, None, "return_type")
    if declared is not None:
        changes = [c for value in _returned(function) for c in _casts(module, value, declared)]
        yield Rewrite("cast-in-body", changes, model="the result is cast to the declared dtype")


def _returned(function: names.Function) -> Iterator[ast.expr]:
    if isinstance(function, ast.Lambda):
        yield function.body
        return
    pending: list[ast.AST] = list(function.body)
    while pending:
        if isinstance(node := pending.pop(), ast.Return) and node.value:
            yield node.value
        elif not isinstance(node, names.Function):
            pending += ast.iter_child_nodes(node)


def _casts(module: Module, value: ast.expr, declared: ast.expr) -> Iterator[Change]:
    kind = names.followed(module, declared)
    if isinstance(kind, ast.BinOp) and isinstance(kind.left, ast.Tuple | ast.List):  # `(kind,) * 2`
        kind = ast.Tuple(kind.left.elts * len(getattr(value, "elts", ())))
    if isinstance(kind, ast.Tuple | ast.List):
        if not isinstance(value, ast.Tuple | ast.List) or len(value.elts) != len(kind.elts):
            raise CannotEdit("the body does not spell out its results")
        for part, part_kind in zip(value.elts, kind.elts, strict=True):
            yield from _casts(module, part, part_kind)
        return
    spelled = facts.argument(kind, 1, "dtype") if isinstance(kind, ast.Call) else None
    is_struct = isinstance(kind, ast.Call) and module.source(kind.func).endswith("ShapeDtypeStruct")
    literal = facts.literal_dtype(module, spelled) if spelled and is_struct else None
    if spelled and is_struct and facts.means_the_same(module, spelled, value):
        dtype = module.quote(spelled)
    elif literal:
        dtype = dtypes.spelled(literal)
    elif isinstance(declared, ast.Name) and facts.means_the_same(module, declared, value):
        dtype = f"{module.quote(declared)}.dtype"
    else:
        raise CannotEdit("the declared dtype cannot be named inside the body")
    cast = f"_fragment_as({module.quote(value)}, {dtype})"
    if literal:
        sign = "" if dtypes.is_float(literal) else f", is_signed={not dtypes.is_unsigned(literal)}"
        cast = f"{module.quote(value)}.astype(mgpu.utils.dtype_to_ir_type({dtype}){sign})"
    yield Change(module, value, cast, before=f"{READINGS}.cast({module.quote(value)}, {dtype})")


RULE = Rule(
    errors=(*_ERRORS, r"inline_mgpu\b.*\bbfloat16"),
    diagnose=diagnose,
    rewrites=rewrites,
    strategies={"cast-in-body": "cast the body's result to the dtype that is declared"},
    advice="Cast the result inside the body, with .astype(mgpu.utils.dtype_to_ir_type(dtype)).",
    order=10,
)
