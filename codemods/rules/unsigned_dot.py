"""A matrix product of unsigned integers, which neither the TPU nor Triton multiplies.

    TPU:    Unsigned integer dtype uint8 is not supported for dot_general (matmul)
    Triton: the same words

The message advises a cast to a signed type. int8 would change the values. int32 is right, and
Triton takes it, but on a TPU it lowers and is then refused by the compiler (`Bad lhs/rhs type`).
There the operands are shifted into int8, or multiplied as bfloat16, which is exact too.

`jnp.matmul(x_u8, w_u8)` gives uint8, and wraps at 256, even if it is then stored in an int32 ref.
The edit keeps that meaning, and warns if your operands do wrap. `widen-result` gives the full
product instead: it is the one rewrite that changes results, so it is used only on request.
"""

import re
from collections.abc import Iterator

from ..probe.protocol import READINGS
from ..source import facts, kernels
from ..source.module import Module
from ..source.operation import operation_at
from . import dtypes, products
from .products import Product
from .rule import NEEDS_DRIVER, Fault, Project, Rewrite, Rule, Use

_WRAPS = (
    "the product wraps on the driver's operands, as it did before: {}."
    " For the full int32 product, use --strategy unsigned-dot=widen-result"
)


def diagnose(fault: Fault) -> str | None:
    if fault.primitive != "dot_general" or not any(map(dtypes.is_unsigned, fault.dtypes)):
        return None
    a, b = fault.equation.operands[:2]
    return f"{fault.hardware} cannot multiply {a} by {b}: it takes no unsigned integers"


def rewrites(fault: Fault) -> Iterator[Rewrite]:
    if (product := products.at(fault)) is None:
        return
    if dtypes.is_float(product.result):
        yield from products.float_rewrites(product)
        return
    wraps = _WRAPS if dtypes.is_narrow(product.result) else ""
    yield from (rewrite._replace(if_wraps=wraps) for rewrite in products.integer_rewrites(product))
    if all(dtypes.bits(dtype) == 8 for dtype in fault.dtypes):
        yield from _widened(product)


def _widened(product: Product) -> Iterator[Rewrite]:
    operation, quote = product.operation, product.fault.quote
    read = operation.call(f"{READINGS}.with_int32_operands", first=[operation.callee])
    for helper in (
        "_op_as_int32",
        "_op_by_vector",
        "_op_zero_point",
        "_op_bf16_chunks",
        "_op_in_limbs",
    ):
        if operation.name == "einsum":
            spec, inner = operation.args[0], products.for_einsum(helper)
            einsum = f"functools.partial(jnp.einsum, {quote(spec)}, _dot_general={inner})"
            template = operation.call("_op_in_full", first=[einsum], drop=[spec])
        elif callee := product.callee(helper):
            template = product.call(f"_op_in_full[{callee}]")
        else:
            continue
        yield Rewrite(
            "widen-result",
            [operation.replaced_by(template, before=read)],
            model="the same product of int32 operands",
            reading=[operation.replaced_by(read)],
            changes_results=True,
            refused_on=products.REFUSED_ON.get(helper, ()),
            warning=(
                f"results change: the product is now int32, and no longer wraps to {product.result}"
            ),
        )


def proves(module: Module, project: Project) -> Iterator[Use]:
    for node in kernels.nodes_in_kernels(module, re.compile(r"uint\d")):
        operation = operation_at(module, node)
        if operation and operation.name in ("dot", "matmul", "dot_general", "tensordot", "einsum"):
            pinned = [facts.pinned_dtype(module, arg) or "" for arg in operation.args]
            if operation.function.startswith("jax.") and any(map(dtypes.is_unsigned, pinned)):
                cause = "this multiplies unsigned integers, which neither the TPU nor Triton can"
                yield Use(node, cause, advice=NEEDS_DRIVER)


RULE = Rule(
    errors=(r"Unsigned integer dtype \S+ is not supported for dot", r"(matmul|dot)\(\w*u(int)?8\b"),
    diagnose=diagnose,
    rewrites=rewrites,
    strategies={
        **products.STRATEGIES,
        "zero-point": "shift uint8 down into int8, multiply, and add back what the shift took",
        "widen-result": "give the full int32 product, which changes results that wrapped",
    },
    proves=proves,
    order=10,
)
