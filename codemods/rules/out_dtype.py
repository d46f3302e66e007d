"""`lax.mul(..., out_dtype=...)`, which no Pallas backend lowers.

    Mosaic GPU, Warpgroup: out_dtype argument in binary_op_lowering_rule_wg
    Mosaic GPU, Lane:      an empty AssertionError, or no error and wrong code
    Triton:                out_dtype is not supported
    TPU:                   Too many leaves, or Expected 2 arguments

Under Lane semantics the argument is ignored. int32 to uint32 then compiles to a signed
conversion, which no interpreter shows, so that is reported although it compiles.

`out_dtype` converts the operands and then multiplies. So the edit casts both operands; a cast of
the product would round or overflow differently.

Error pages blame `x + y.astype(jnp.int64)`. It carries no `out_dtype`, lowers as it is, and is
left alone. Only `lax.mul` has the argument.
"""

import re
from collections.abc import Iterator

from ..source import facts, kernels
from ..source.change import Change
from ..source.module import Module
from ..source.operation import operation_at
from . import dtypes, spelling
from .rule import NEEDS_DRIVER, Fault, Project, Rewrite, Rule, Use


def diagnose(fault: Fault) -> str | None:
    if fault.primitive != "mul" or not fault.equation.params.get("out_dtype"):
        return None
    how = "miscompiles" if fault.refusal.stage == "miscompile" else "cannot lower"
    product = f"a product of {dtypes.listed(fault.dtypes)}"
    return f"{fault.hardware} {how} {product} with out_dtype={fault.equation.results[0].dtype}"


def rewrites(fault: Fault) -> Iterator[Rewrite]:
    operation, module = fault.operation, fault.module
    if operation is None:
        return
    if operation.function != "jax.lax.mul":  # Perhaps `mul = partial(lax.mul, out_dtype=...)`.
        if reference := spelling.reference_to(operation, "jax.lax.mul"):
            yield Rewrite("astype", [Change(module, reference, "_mul")], stacks=True)
        return
    dtype = operation.keywords.get("out_dtype")
    is_plain = len(operation.args) == 2 and not operation.has_stars
    if is_plain and dtype and spelling.is_dtype(module, dtype):
        wrap = {x: spelling.cast(module, x, fault.quote(dtype)) for x in operation.args}
        template = operation.call(wrap=wrap, drop=[dtype])
        yield Rewrite("astype", [operation.replaced_by(template)], stacks=True)
    else:  # Some caller may pass None.
        yield Rewrite("astype", [operation.replaced_by(operation.call("_mul"))], stacks=True)


def proves(module: Module, project: Project) -> Iterator[Use]:
    for node in kernels.nodes_in_kernels(module, re.compile("out_dtype")):
        operation = operation_at(module, node)
        if operation and operation.function == "jax.lax.mul":
            dtype = operation.keywords.get("out_dtype")
            if dtype and facts.literal_dtype(module, dtype):
                yield Use(node, "no Pallas backend lowers out_dtype", advice=NEEDS_DRIVER)


RULE = Rule(
    errors=(r"\bout_dtype\b", "binary_op_lowering_rule_wg", r"astype\(\w+\.int64\)"),
    diagnose=diagnose,
    rewrites=rewrites,
    strategies={"astype": "cast both operands first, as out_dtype does"},
    proves=proves,
    order=10,
)
