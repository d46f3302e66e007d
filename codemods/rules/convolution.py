"""A convolution, which the TPU lacks for unsigned integers, and JAX 0.10 lacks altogether.

    Unsigned integer dtype uint8 is not supported for conv on the Pallas Mosaic TPU backend

The edit makes it one matrix product for each tap of the window. If those products are refused in
turn, as unsigned ones are, the rules for matrix products mend them in the same run.
"""

from collections.abc import Iterator

from . import dtypes
from .rule import Fault, Rewrite, Rule


def diagnose(fault: Fault) -> str | None:
    if fault.primitive != "conv_general_dilated":
        return None
    return (
        f"{fault.hardware} cannot convolve {fault.equation.operands[0]} with"
        f" {fault.equation.operands[1]}"
    )


def rewrites(fault: Fault) -> Iterator[Rewrite]:
    operation = fault.operation
    if operation and operation.function in ("jax.lax.conv_general_dilated", "jax.lax.conv"):
        rounds = int(dtypes.is_float(fault.equation.results[0].dtype))
        change = operation.replaced_by(operation.call("_conv_by_taps"))
        yield Rewrite("taps", [change], ulps=rounds, stacks=True)


RULE = Rule(
    errors=("is not supported for conv", r"Unimplemented primitive.*: conv_general_dilated"),
    diagnose=diagnose,
    rewrites=rewrites,
    strategies={"taps": "add up one matrix product for each tap of the window"},
    advice=(
        "Write it as a sum of matrix products, one for each tap. Dilation and groups are not"
        " rewritten."
    ),
    order=20,
)
