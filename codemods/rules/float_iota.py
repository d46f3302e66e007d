"""An iota of floats or of narrow integers. The TPU counts in int32 only.

    'tpu.iota' op result #0 must be vector of integer or index values

The edit counts in int32 and casts, which gives the same values for every dtype.
"""

from collections.abc import Iterator

from ..source.change import Change
from . import spelling
from .rule import Fault, Rewrite, Rule

# Where each function takes its dtype.
_POSITION = {"jax.lax.broadcasted_iota": 0, "jax.lax.iota": 0, "jax.numpy.arange": 3}


def diagnose(fault: Fault) -> str | None:
    if fault.primitive != "iota" or (dtype := fault.equation.results[0].dtype) == "int32":
        return None
    return f"{fault.hardware} cannot count in {dtype}"


def rewrites(fault: Fault) -> Iterator[Rewrite]:
    operation = fault.operation
    if operation is None or operation.function not in _POSITION or operation.has_stars:
        return
    dtype = operation.argument(_POSITION[operation.function], "dtype")
    if dtype is None:
        return
    # With a start or a step, `arange` may count in fractions; and its dtype may be None.
    if operation.name == "arange" and not (
        len(operation.args) == 1 and spelling.is_dtype(fault.module, dtype)
    ):
        return
    template = f"{operation.call(wrap={dtype: 'jnp.int32'})}.astype({fault.quote(dtype)})"
    yield Rewrite("int32-iota", [Change(fault.module, fault.node, template)])


RULE = Rule(
    errors=(r"'tpu\.iota' op",),
    diagnose=diagnose,
    rewrites=rewrites,
    strategies={"int32-iota": "count in int32, and cast"},
    advice="Count with lax.broadcasted_iota(jnp.int32, ...), and cast or scale the result.",
    order=20,
)
