"""A slice, gather or update of a value, where the target has them only for refs, or not at all.

    Unimplemented primitive in Pallas ... lowering: dynamic_slice, slice, rev, gather, scatter
    'vector.extract_strided_slice' op expected strides to be confined to [1, 2)

If the value was loaded from a ref that the kernel never writes, the index moves to the ref, and
costs nothing. Otherwise the TPU joins unit slices, and any target can compare an iota with the
positions that are wanted. That last form does more work, and says so. It sums bits, not products,
so NaN does not spread as it would with a one-hot matrix.
"""

import ast
import math
from collections.abc import Iterator

from ..source.change import Change
from . import loads
from .rule import Fault, Rewrite, Rule

_WHAT = {"slice": "slice", "dynamic_slice": "slice", "rev": "reverse", "gather": "gather from"}
_WHAT |= dict.fromkeys(
    ("dynamic_update_slice", "scatter", "scatter-add", "scatter-mul"), "update part of"
)
_WHAT |= dict.fromkeys(("scatter-min", "scatter-max", "scatter-sub"), "update part of")
# Functions that are static indices, and those with a helper of their own.
_AS_INDEX = {"jax.numpy.flip": "_op_flip", "jax.lax.rev": "_op_flip", "jax.lax.slice": "_op_slice"}
_AS_INDEX |= {"jax.lax.slice_in_dim": "_op_slice_in_dim"}
_HELPERS = {
    **{
        f"jax.lax.dynamic_{name}": f"_dynamic_{name}"
        for name in ("slice", "slice_in_dim", "index_in_dim", "update_slice", "update_slice_in_dim")
    },
    "jax.numpy.take_along_axis": "_take_along_axis",
    "jax.numpy.take": "_take_rows",
    "jax.numpy.roll": "_roll",
}
_MANY_SLICES = "it takes one slice for each position, which is slow along a long axis"
_MORE_WORK = (
    "it compares every position of the axis with every wanted one, so it does more work than an"
    " index would"
)


def diagnose(fault: Fault) -> str | None:
    if fault.primitive not in _WHAT:
        return None
    return (
        f"{fault.hardware} cannot {_WHAT[fault.primitive]} the value {fault.equation.operands[0]}"
        " in this way"
    )


def rewrites(fault: Fault) -> Iterator[Rewrite]:
    # Mosaic GPU searches for minutes for a layout for those comparisons, and then finds none.
    has_layouts = fault.backend != "mosaic-gpu"
    return (rewrite for rewrite in _all(fault) if has_layouts or rewrite.warning != _MORE_WORK)


def _all(fault: Fault) -> Iterator[Rewrite]:
    module, node, quote, operation = fault.module, fault.node, fault.quote, fault.operation
    indexers = ["_sliced"] * (fault.backend == "tpu" and fault.primitive in ("slice", "rev")) + [
        "_indexed"
    ]
    match node:
        case ast.Subscript(value, index, ast.Load()):
            if load := loads.behind(fault, value):
                # Out of range, a value's index is clamped or cut short, and a ref's is not.
                if fault.primitive == "slice" and _is_plain(index):
                    yield load.rewrite(
                        f"{load.ref}[{quote(index)}]", f"{load.ref}[...][{quote(index)}]"
                    )
            for indexer in indexers:
                yield _emulated(
                    Change(module, node, f"{indexer}({quote(value)}, jnp.s_[{quote(index)}])")
                )
        case ast.Call(
            ast.Attribute(ast.Subscript(ast.Attribute(value, "at"), index), how), [update], []
        ):
            how = {"mul": "multiply"}.get(how, how)
            if how in ("set", "add", "subtract", "multiply", "min", "max"):
                arguments = (
                    f"{quote(value)}, jnp.s_[{quote(index)}], {quote(update)}"
                    + f', "{how}"' * (how != "set")
                )
                is_block = math.prod(fault.equation.operands[-1].shape) > max(
                    fault.equation.operands[0].shape
                )
                yield Rewrite(
                    "select",
                    [Change(module, node, f"_updated({arguments})")],
                    warning=_MORE_WORK * is_block,
                )
        case ast.Call() if operation and operation.function in _AS_INDEX:
            for indexer in indexers:
                yield _emulated(
                    operation.replaced_by(
                        operation.call(f"{_AS_INDEX[operation.function]}[{indexer}]")
                    )
                )
        case ast.Call() if operation and operation.function in _HELPERS and operation.args:
            value = operation.args[0]
            if operation.name == "dynamic_slice_in_dim" and (load := loads.behind(fault, value)):
                before = operation.call(wrap={value: f"{load.ref}[...]"})
                yield load.rewrite(operation.call("_load_slice", wrap={value: load.ref}), before)
            yield _emulated(operation.replaced_by(operation.call(_HELPERS[operation.function])))


def _emulated(change: Change) -> Rewrite:
    if "_sliced" in change.template:
        return Rewrite("join-slices", [change], warning=_MANY_SLICES)
    return Rewrite("select", [change], warning=_MORE_WORK)


def _is_plain(index: ast.expr) -> bool:
    parts = index.elts if isinstance(index, ast.Tuple) else [index]
    return all(
        isinstance(part, ast.Slice | ast.Constant) and getattr(part, "value", 0) is not None
        for part in parts
    )


RULE = Rule(
    errors=(
        r"Unimplemented primitive.*: (dynamic_(update_)?slice|slice|rev|gather|scatter)",
        "extract_strided_slice",
        r"Gather indices|gather dimension|gathers supported",
    ),
    diagnose=diagnose,
    rewrites=rewrites,
    strategies={
        "index-ref": "index the ref that the value was loaded from",
        "join-slices": "join one slice for each position",
        "select": "select the wanted positions by comparing them with an iota",
    },
    advice="Store the value in a scratch ref, and index that with pl.ds.",
    order=30,
)
