"""A masked load or store whose slice runs past the end of the ref.

    Out of bound slice: start=0, size=128, stride=1, dim=100

Triton needs sizes that are powers of 2, so kernels read a longer slice and mask the rest. JAX now
checks a static slice before it sees the mask. The edit names the same positions with an array,
which is not checked.
"""

import ast
from collections.abc import Iterator

from ..probe.protocol import READINGS
from ..source import names
from ..source.operation import Operation, operation_at
from .rule import Fault, Rewrite, Rule

_ERROR = "Out of bound slice"
_SLICES = (f"{names.PALLAS}.ds", f"{names.PALLAS}.dslice", "jax.ds")


def _slices(fault: Fault) -> list[Operation]:
    """The `pl.ds` in the index of a masked access, if no array index would mix with it."""
    match fault.node, fault.module.parent(fault.node):
        case ast.Subscript(ast.Attribute(_, "at"), index), ast.Call(keywords=keywords):
            if not any(keyword.arg == "mask" for keyword in keywords):
                return []
        case _:
            return []
    parts = [part for part in getattr(index, "elts", [index]) if not isinstance(part, ast.Slice)]
    found = [operation_at(fault.module, part) for part in parts]
    slices = [
        x for x in found if x and x.function in _SLICES and len(x.args) <= 2 and not x.keywords
    ]
    return slices if len(slices) == len(parts) else []


def diagnose(fault: Fault) -> str | None:
    if _ERROR not in fault.message or fault.backend != "triton" or not _slices(fault):
        return None
    return "this slice runs past the end of the ref, which JAX refuses before it sees the mask"


def rewrites(fault: Fault) -> Iterator[Rewrite]:
    for piece in _slices(fault):
        *start, size = piece.args
        offset = [f"{fault.quote(x)} + " for x in start if getattr(x, "value", None) != 0]
        read = piece.call(f"{READINGS}.overhanging")
        change = piece.replaced_by(f"{''.join(offset)}jnp.arange({fault.quote(size)})", before=read)
        yield Rewrite(
            "arange",
            [change],
            model="the mask hides what lies past the end",
            reading=[piece.replaced_by(read)],
        )


RULE = Rule(
    errors=(_ERROR,),
    diagnose=diagnose,
    rewrites=rewrites,
    strategies={"arange": "index the same positions with an array"},
    order=20,
)
