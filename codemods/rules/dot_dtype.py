"""A matrix product whose dtypes the target's matrix unit does not have.

    Expected matmul acc to be 32-bit
    Bad lhs/rhs type: 'vector<128x256xi32>' ...

Matrix units multiply a few dtypes and accumulate in 32 bits. So a narrow result is accumulated
wide and cast back; 16- and 32-bit integers are split into int8 digits; int8 and 8-bit floats go
through bfloat16 on chips that lack them; and bfloat16 at precision="highest" goes through float32.

Where int8 was widened to int32 just for the product, the edit undoes that, and costs nothing.
"""

import ast
from collections.abc import Iterator

from ..source import facts, names
from ..source.change import Change
from . import dtypes, products, spelling
from .products import Product
from .rule import Fault, Rewrite, Rule


def diagnose(fault: Fault) -> str | None:
    if fault.primitive != "dot_general" or "Unimplemented primitive" in fault.message:
        return None
    a, b = fault.equation.operands[:2]
    result = fault.equation.results[0].dtype
    if {a.dtype, b.dtype, result} == {"float32"} or any(map(dtypes.is_unsigned, fault.dtypes)):
        return None
    precision = fault.equation.params.get("precision")
    at = " at this precision" * bool(precision and "HIGH" in str(precision))
    return f"{fault.hardware} cannot multiply {a} by {b} into {result}{at}"


def rewrites(fault: Fault) -> Iterator[Rewrite]:
    if (product := products.at(fault)) is None:
        return
    kinds, result = set(fault.dtypes), product.result
    rounds = int(dtypes.is_float(result))
    if kinds == {result} and dtypes.is_narrow(result):
        yield from product.offers(
            "accumulate", "_op_accumulated", (None, dtypes.wide(result)), ulps=rounds
        )
    if not dtypes.is_float(result):
        yield from _unwidened(product) if kinds == {"int32"} else ()
        yield from products.integer_rewrites(product)
    elif not all(map(dtypes.is_float, kinds)):
        yield from products.float_rewrites(product)
    else:
        if any(dtypes.bits(kind) <= 8 for kind in kinds):
            yield from product.offers("wider-floats", "_op_in_bfloat16", ulps=1)
        yield from product.offers("wider-floats", "_op_in_float32", ("float32", "float32"), ulps=1)


def _unwidened(product: Product) -> Iterator[Rewrite]:
    """`a.astype(int32) @ b.astype(int32)`, with the casts left to a helper that can skip them."""
    module, operation = product.fault.module, product.operation
    function, changes, wrap, before = spelling.known_function(operation), [], {}, {}
    for operand in product.operands:
        origin = names.value_of(module, operand) or operand
        cast = facts.cast(origin)
        if not cast or facts.literal_dtype(module, cast[1]) != "int32":
            return
        if isinstance(operand, ast.Name):
            [binding] = names.lookup(module, operand.id, operand)[1]
            scope = names.lookup(module, operand.id, operand)[0]
            if names.uses(module, binding, operand.id) != [operand] or scope is module.tree:
                return
            changes.append(Change(module, origin, module.quote(cast[0]), before=""))
        wrap[operand] = module.quote(
            operand if changes and isinstance(operand, ast.Name) else cast[0]
        )
        before[operand] = f"{wrap[operand]}.astype({module.quote(cast[1])})"
    if function and operation.name != "einsum":
        template = operation.call(f"_op_of_int32[{function}]", wrap=wrap)
        change = operation.replaced_by(template, before=operation.respelled(before))
        yield Rewrite("keep-int8", [*changes, change])


RULE = Rule(
    errors=(
        "Bad lhs/rhs type",
        r"Expected matmul acc to be 32-bit",
        r"'tpu\.matmul' op",
        "Bad [lr]hs type|Unsupported matmul [LR]HS type",
    ),
    diagnose=diagnose,
    rewrites=rewrites,
    strategies={
        **products.STRATEGIES,
        "accumulate": "accumulate in 32 bits, and cast the result back",
        "keep-int8": "multiply the int8 operands as they are, without widening them first",
        "wider-floats": "convert the operands to a float that holds them exactly",
    },
    order=20,
)
