"""A ref that is viewed as another dtype, which Mosaic GPU allows only for byte buffers.

    Data type bitcast is only supported from i8 to other types
    'DynamicJaxprTracer' object has no attribute 'view'

`ref_i32.view(jnp.float32)` never reaches a compiler: refs have no such method. `ref.bitcast(...)`
exists, but Mosaic GPU refuses it, on a uint8 buffer too, so the usual advice to change the buffer
does not help there. The values that are loaded and stored can be bitcast instead, which is exact.

The message about i8 comes from aliases that are carved out of a wider scratch buffer. For those, a
uint8 buffer of the same bytes is right, provided that nothing else uses the buffer.
"""

import ast
import re
from collections.abc import Iterator

from ..probe.protocol import READINGS
from ..source import facts, kernels, names
from ..source.change import CannotEdit, Change
from ..source.module import Module
from . import scratch, spelling
from .rule import NEEDS_DRIVER, Fault, Project, Rewrite, Rule, Use

_MODEL = "a view reads and writes the ref's own bits"


def _parts(node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The ref and the dtype of `ref.view(dtype)`."""
    match node:
        case ast.Call(ast.Attribute(ref, "view" | "bitcast"), [dtype], []):
            return ref, dtype
        case ast.Call(ast.Attribute(ref, "view" | "bitcast"), [], [ast.keyword("dtype", dtype)]):
            return ref, dtype
    return None


def _transforms(fault: Fault) -> str:
    return " ".join(str(value) for value in fault.equation.params.values())


def _own_view(fault: Fault) -> ast.AST | None:
    """The view that the refused expression makes, or indexes."""
    node = fault.node
    if isinstance(node, ast.Attribute) and node.attr == "view":
        node = fault.module.parent(node)
    if isinstance(node, ast.Subscript):
        node = names.followed(fault.module, node.value)
    return node if _parts(node) else None


def diagnose(fault: Fault) -> str | None:
    if "ExtractAliasedRef" in _transforms(fault) and fault.dtypes[0] not in ("uint8", "int8"):
        return f"Mosaic GPU carves aliases only out of bytes, and this buffer is {fault.dtypes[0]}"
    if fault.refusal.stage == "trace" and re.search(r"has no attribute '?view\b", fault.message):
        return "refs have no method `view`"
    is_bitcast = re.search("Bitcast|RefBitcaster", _transforms(fault))
    is_untraced = fault.refusal.stage == "trace" and _own_view(fault) is fault.node
    if fault.backend != "tpu" and (is_bitcast or is_untraced):
        return f"{fault.hardware} cannot view a ref as another dtype"
    return None


def rewrites(fault: Fault) -> Iterator[Rewrite]:
    if "ExtractAliasedRef" in _transforms(fault):
        yield from (Rewrite("uint8-scratch", [c], structural=True) for c in scratch.as_bytes(fault))
        return
    own = _own_view(fault)
    for module, view in [(fault.module, own)] if own else _views_in_callers(fault):
        ref, dtype = map(module.quote, _parts(view) or ())
        read = f"{READINGS}.View({ref}, {dtype})"
        modelled = {"model": _MODEL, "reading": [Change(module, view, read)]}
        try:
            yield Rewrite("value-bitcast", _at_every_use(module, view), **modelled)  # type: ignore[arg-type]
        except CannotEdit:  # It is handed on, so it must still look like a ref.
            change = Change(module, view, f"_viewed({ref}, {dtype})")
            yield Rewrite("value-bitcast", [change], **modelled)  # type: ignore[arg-type]


def _views_in_callers(fault: Fault) -> Iterator[tuple[Module, ast.AST]]:
    for module, node in filter(None, map(fault.node_at, fault.refusal.frames)):
        for part in ast.walk(names.scopes(module, node)[-2:][0]):
            if _parts(part) and not names.qualified(module, part.func):  # type: ignore[attr-defined]
                yield module, part


def _at_every_use(module: Module, view: ast.AST) -> list[Change]:
    parent = module.parent(view)
    if not isinstance(parent, ast.Assign):
        return [_at_use(module, view, view)]
    target = parent.targets[0]
    if len(parent.targets) > 1 or not isinstance(target, ast.Name):
        raise CannotEdit("the view is stored away")
    uses = names.uses(module, target, target.id)
    is_movable = all(
        facts.means_the_same(module, part, use) for part in _parts(view) or () for use in uses
    )
    if len(names.lookup(module, target.id, target)[1]) > 1 or not is_movable or not uses:
        raise CannotEdit("the view, its ref or its dtype is rebound")
    changes = [_at_use(module, view, use) for use in uses]
    return [Change(module, parent, ""), *sorted(changes, key=lambda c: module.offsets(c.node))]


def _at_use(module: Module, view: ast.AST, use: ast.AST) -> Change:
    (ref, dtype), access = map(module.quote, _parts(view) or ()), module.parent(use)
    if isinstance(access, ast.Attribute) and access.attr in ("shape", "ndim", "size", "dtype"):
        return Change(
            module,
            access,
            f"jnp.dtype({dtype})" if access.attr == "dtype" else f"{ref}.{access.attr}",
            before="",
        )
    if not (isinstance(access, ast.Subscript) and access.value is use):
        raise CannotEdit("the view is passed on")
    index, statement = module.quote(access.slice), module.parent(access)
    load, read = (
        f"lax.bitcast_convert_type({ref}[{index}], {dtype})",
        f"{READINGS}.View({ref}, {dtype})[{index}]",
    )
    if isinstance(access.ctx, ast.Load):
        return Change(module, access, load, before=read)
    if not (isinstance(statement, ast.Assign) and statement.targets == [access]):
        raise CannotEdit("the view is updated in place")
    value = spelling.cast(module, statement.value, dtype)
    store = f"{ref}[{index}] = lax.bitcast_convert_type({value}, {ref}.dtype)"
    return Change(module, statement, store, before=f"{read} = {module.quote(statement.value)}")


def proves(module: Module, project: Project) -> Iterator[Use]:
    for node in kernels.nodes_in_kernels(module, re.compile(r"\.view\(")):
        match node:
            case ast.Call(ast.Attribute(ast.Name(name) as ref, "view")) if name.endswith("_ref"):
                if all(isinstance(b, ast.arg) for b in names.lookup(module, name, ref)[1]):
                    yield Use(node, "refs have no method `view`", advice=NEEDS_DRIVER)


RULE = Rule(
    errors=(
        "bitcast is only supported from i8",
        r"memref\.view. op operand #0 must be 1D memref of 8-bit",
        r"has no attribute '?view\b",
        r"\.(view|bitcast)\(",
        r"BitcastTransform|Slice slice\(0, \d+, None\) along axis 0 is out of bounds",
    ),
    diagnose=diagnose,
    rewrites=rewrites,
    strategies={
        "uint8-scratch": "declare the scratch buffer as the same number of bytes",
        "value-bitcast": "bitcast the values that are loaded and stored, and not the ref",
    },
    advice=(
        "Use lax.bitcast_convert_type on loaded values, or give the aliases a uint8 buffer of"
        " their own."
    ),
    proves=proves,
    order=10,
)
