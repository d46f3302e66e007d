"""A value is stored in a ref of another dtype. Pallas converts only between integers.

    Invalid dtype for `swap`. Ref dtype: bfloat16. Value dtype: float32.
    val.dtype=... != ref.dtype=...
    The stored value has dtype ..., but the target reference has dtype ...
    Accumulator dtype ... does not match value dtype ...

This fails while tracing, so the original has no result to compare with. It is read as "a store
casts", and the edit makes that cast explicit, to the ref's own dtype.
"""

import ast
import re
from collections.abc import Iterator

from ..probe.protocol import READINGS
from ..source import facts, names
from ..source.change import Change
from ..source.operation import operation_at
from . import spelling
from .rule import Fault, Rewrite, Rule

_ERRORS = (
    r"Invalid dtype for `\w+`\. Ref dtype: (?P<ref>\w+)\. Value \w+: (?P<value>\w+)",
    r"val\.dtype=(?:dtype\()?\W?(?P<value>\w+)\S* != ref\.dtype=(?:dtype\()?\W?(?P<ref>\w+)",
    r"stored value has dtype (?P<value>\w+), but the target reference has dtype (?P<ref>\w+)",
    r"Accumulator dtype (?P<ref>\w+) does not match value dtype (?P<value>\w+)",
)
# Where a storing function takes its ref and its value, if not first and second.
_POSITIONS = {"async_store_smem": (1, 0), "store_scatter": (0, 2), "addupdate_scatter": (0, 2)}
_MODEL = "a store casts"


def _mismatch(fault: Fault) -> re.Match[str] | None:
    return next(filter(None, (re.search(error, fault.message) for error in _ERRORS)), None)


def diagnose(fault: Fault) -> str | None:
    found = _mismatch(fault)
    return found and f"a {found['value']} value is stored in a {found['ref']} ref"


def rewrites(fault: Fault) -> Iterator[Rewrite]:
    module, quote, found = fault.module, fault.quote, _mismatch(fault)
    truncates = found and "float" in found["value"] and "float" not in found["ref"]
    warning = "the cast to an integer drops fractions; round first if you meant to" * bool(
        truncates
    )
    statement = module.parent(fault.node)
    if isinstance(fault.node, ast.Subscript) and isinstance(statement, ast.AugAssign):
        if (update := operation_at(module, statement)) and facts.is_pure(module, fault.node):
            ref, total = quote(fault.node.value), update.respelled({})
            read = f"{READINGS}.cast({total}, {ref}.dtype)"
            change = update.replaced_by(f"({total}).astype({ref}.dtype)", before=read)
            yield Rewrite(
                "astype",
                [change],
                model=_MODEL,
                reading=[update.replaced_by(read)],
                warning=warning,
            )
        return
    for target, value in _stores(fault):
        if facts.is_pure(module, target):
            dtype = f"{quote(target)}.dtype"
            read = f"{READINGS}.cast({quote(value)}, {dtype})"
            change = Change(module, value, spelling.cast(module, value, dtype), before=read)
            yield Rewrite(
                "astype",
                [change],
                model=_MODEL,
                reading=[Change(module, value, read)],
                warning=warning,
            )


def _stores(fault: Fault) -> Iterator[tuple[ast.expr, ast.expr]]:
    """The ref and the value, in each way that the refused node can be read as a store."""
    match fault.node:
        case ast.Subscript(ref) if value := names.assigned(fault.module, fault.node):
            yield ref, value
        case ast.Call(ast.Attribute(ref, "set" | "swap" | "addupdate"), [value, *_]) if (
            not names.qualified(fault.module, ref)
        ):
            yield ref, value
        case ast.Call() as call if fault.operation:
            has_index = re.match(r"jax\.ref\.|.*triton\.atomic", fault.operation.function)
            at = _POSITIONS.get(fault.operation.name, (0, 2 if has_index else 1))
            target, stored = (
                facts.argument(call, at[0], "ref"),
                facts.argument(call, at[1], "val", "value", "x", "src"),
            )
            if target and stored:
                yield target, stored


RULE = Rule(
    errors=tuple(re.sub(r"\?P<\w+>", "", error) for error in _ERRORS),
    diagnose=diagnose,
    rewrites=rewrites,
    strategies={"astype": "cast the value to the ref's dtype"},
    advice="Cast the value with .astype(ref.dtype), or give the ref the value's dtype.",
    order=20,
)
