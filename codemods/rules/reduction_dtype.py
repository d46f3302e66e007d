"""A reduction over a dtype that the target does not reduce.

    Reductions over unsigned integers not implemented
    Reductions over int8 not implemented
    Unsupported combination of input dtype and index_dtype for reduce_index

Narrow values are reduced in 32 bits, and sums of unsigned integers in int32, which wraps alike.
uint32 has its top bit flipped around `min` and `max`, so that it sorts as int32.

`argmax` of narrow dtypes goes through float32. That would confuse 32-bit integers that nearly tie,
so they are compared with their maximum instead.
"""

from collections.abc import Iterator

from ..source.operation import Operation
from . import dtypes, spelling
from .rule import Fault, Rewrite, Rule

_PRIMITIVES = ("reduce_sum", "reduce_max", "reduce_min", "argmax", "argmin")


def diagnose(fault: Fault) -> str | None:
    if fault.primitive not in _PRIMITIVES or "Unimplemented primitive" in fault.message:
        return None
    if fault.dtypes[0] == "float32":
        return None
    return (
        f"{fault.hardware} cannot take the {fault.primitive.removeprefix('reduce_')} of"
        f" {fault.equation.operands[0]}"
    )


def rewrites(fault: Fault) -> Iterator[Rewrite]:
    if (operation := fault.operation) is None or not operation.args:
        return
    dtype, is_index = fault.dtypes[0], fault.primitive.startswith("arg")
    if fault.primitive == "reduce_sum" and not dtypes.is_float(dtype):
        helpers = ["_op_signed"]
    elif dtypes.is_narrow(dtype):
        # float32 holds every narrow value, and has the shorter schedule on each TPU measured.
        helpers = ["_op_as_float32"] + ["_op_widened"] * (not is_index)
        yield from _plainly(fault, operation, "float32")
    else:
        helpers = ["_op_unsigned"] if dtype == "uint32" and not is_index else []
    for helper in helpers:
        change = operation.replaced_by(spelling.through(operation, helper))
        yield Rewrite(
            "widen", [change], ulps=int(dtypes.is_float(dtype) and fault.primitive == "reduce_sum")
        )
    if is_index and operation.function.startswith("jax.numpy."):
        template = operation.call("_index_of", first=[f"jnp.{fault.primitive[3:]}"])
        yield Rewrite("compare", [operation.replaced_by(template)])


def _plainly(fault: Fault, operation: Operation, wide: str) -> Iterator[Rewrite]:
    value, result = operation.args[0], fault.equation.results[0].dtype
    if (pins := fault.pin({value: fault.dtypes[0]})) is not None:
        template = operation.respelled({value: f"{fault.quote(value)}.astype(jnp.{wide})"})
        template += f".astype({dtypes.spelled(result)})" * dtypes.is_narrow(result)
        yield Rewrite("widen", [*pins, operation.replaced_by(template)])


RULE = Rule(
    errors=(
        r"Reductions over .{1,40} not implemented",
        "for reduce_index",
        "Only float32 is supported",
    ),
    diagnose=diagnose,
    rewrites=rewrites,
    strategies={
        "widen": "reduce in a 32-bit dtype that keeps the result, and cast back",
        "compare": "find the first position that equals the extreme",
    },
    order=20,
)
