"""An `inline_mgpu` that is declared with `jax.ShapeDtypeStruct`, which names no layout.

    inline_mgpu_p only supports plgpu.ShapeDtypeStruct return types
    inline_mgpu_p only supports only SomeLayout and RefType arg types

Arguments are declared by their layout alone, and results by `plgpu.ShapeDtypeStruct`. The edit
takes the layout that the source gives the arguments, and the compiler checks that it is right.
"""

import ast
from collections.abc import Iterator

from ..probe.protocol import READINGS
from ..source import facts, names
from ..source.change import Change
from ..source.module import Module
from . import inline_mgpu
from .rule import Fault, Rewrite, Rule

_ERROR = "inline_mgpu_p only supports"


def diagnose(fault: Fault) -> str | None:
    return (
        "inline_mgpu needs layouts, and this declaration names none"
        if _ERROR in fault.message
        else None
    )


def rewrites(fault: Fault) -> Iterator[Rewrite]:
    module, declaration, quote = fault.module, fault.node, fault.quote
    if not isinstance(declaration, ast.Call) or not inline_mgpu.is_declaration(module, declaration):
        return
    arguments, results = (
        _leaves(module, facts.argument(declaration, None, k)) for k in ("arg_types", "return_type")
    )
    known = [*(x for x in arguments if not _struct(module, x)), *_cast_layouts(module, declaration)]
    layouts = [
        quote(x)
        for x in known
        if "RefType" not in module.source(x) and facts.means_the_same(module, x, declaration)
    ]
    # A plain load is strided, in vectors of as many elements as fit.
    layouts += [f"plgpu.Layout.WG_STRIDED({{}}, vec_size={size})" for size in (1, 2, 4, 8)]
    reading = [Change(module, declaration.func, f"{READINGS}.inline_mgpu")]
    calls = [(module, call) for call in inline_mgpu.calls(module, declaration)]
    for layout in dict.fromkeys(layouts):
        changes = []
        for node in (*arguments, *results):
            if struct := _struct(module, node):
                shape, dtype = struct
                text = layout.format(shape)
                text = (
                    text
                    if node in arguments
                    else f"plgpu.ShapeDtypeStruct({shape}, {dtype}, layout={text})"
                )
                changes.append(Change(module, node, text, before=""))
        if changes:
            yield Rewrite("layouts", changes, reading=reading, structural=True, used_at=calls)


def _leaves(module: Module, node: ast.expr | None) -> list[ast.expr]:
    if isinstance(node, ast.BinOp):  # `(kind,) * 2`
        return _leaves(module, node.left)
    if isinstance(node, ast.Tuple | ast.List):
        return [leaf for part in node.elts for leaf in _leaves(module, part)]
    return [node] if node else []


def _struct(module: Module, node: ast.expr) -> tuple[str, str] | None:
    """Templates for the shape and the dtype of a `jax.ShapeDtypeStruct`."""
    call = names.followed(module, node)
    if not (
        isinstance(call, ast.Call) and names.qualified(module, call.func) == "jax.ShapeDtypeStruct"
    ):
        return None
    shape, dtype = facts.argument(call, 0, "shape"), facts.argument(call, 1, "dtype")
    if call is node and shape and dtype:
        return module.quote(shape), module.quote(dtype)
    return f"{module.quote(node)}.shape", f"{module.quote(node)}.dtype"


def _cast_layouts(module: Module, declaration: ast.Call) -> Iterator[ast.expr]:
    for call in inline_mgpu.calls(module, declaration):
        for value in (names.followed(module, arg) for arg in call.args):
            if isinstance(value, ast.Call):
                is_cast = (names.qualified(module, value.func) or "").endswith(".layout_cast")
                yield from filter(
                    None, [facts.argument(value, 1 if is_cast else None, "layout", "new_layout")]
                )


RULE = Rule(
    errors=(_ERROR,),
    diagnose=diagnose,
    rewrites=rewrites,
    strategies={"layouts": "declare the layouts that the arguments have"},
    advice=(
        "Give arg_types as layouts, and return_type as plgpu.ShapeDtypeStruct(shape, dtype,"
        " layout)."
    ),
    order=20,
)
