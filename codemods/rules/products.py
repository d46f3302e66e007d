"""A matrix product in any of its spellings, and the rewrites that both rules about them share."""

import ast
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..source import facts
from ..source.change import Change
from ..source.operation import Operation
from ..targets import TARGETS
from . import dtypes, spelling
from .rule import Fault, Rewrite

_MATRIX = {"jax.numpy.dot", "jax.numpy.matmul", "jax.lax.dot"}
# Helpers that must know which axes are contracted, and so have a variant for dimension numbers.
_AXIS_AWARE = {"_op_zero_point", "_op_bf16_chunks", "_op_by_vector"}
# Targets that lower a helper and then refuse it. v4 has no int8 matmul, and no TPU has int32.
REFUSED_ON = {
    "_op_as_int32": tuple(name for name, target in TARGETS.items() if target.platform == "tpu"),
    **dict.fromkeys(
        ("_op_wrapping", "_op_zero_point", "_op_by_vector", "_op_in_limbs"), ("tpu-v4",)
    ),
}
# Where bf16-chunks is the shorter schedule: see `docs/performance.md`.
_PREFER_BF16 = ("tpu-v6e", "tpu-7x")
_RESULT = "preferred_element_type"

STRATEGIES = {
    "int32-cast": "multiply in int32",
    "int8-wrap": "multiply as int8, which wraps to the same 8-bit result",
    "float-cast": "convert the integers to a float that holds them exactly",
    "bf16-chunks": "multiply as bfloat16, 256 terms at a time, which is exact",
    "multiply-sum": "multiply by the vector element by element, and sum in int32",
    "limbs": "split the operands into int8 digits, and add up their products",
}


class Product(NamedTuple):
    fault: Fault
    operation: Operation

    @property
    def result(self) -> str:
        return self.fault.equation.results[0].dtype

    @property
    def operands(self) -> tuple[ast.expr, ...]:
        return self.operation.args[self.operation.name == "einsum" :][:2]

    @property
    def has_dimensions(self) -> bool:
        return (
            self.operation.name == "dot_general" or "dimension_numbers" in self.operation.keywords
        )

    def callee(self, helper: str) -> str | None:
        """The helper as a stand-in for the function that the user called."""
        operation, function = self.operation, spelling.known_function(self.operation)
        if function is None or helper not in _AXIS_AWARE:
            return function and f"{helper}[{function}]"
        if operation.name == "tensordot":
            return f"_op_as_tensordot[{helper}__general[lax.dot_general]]"
        if self.has_dimensions:
            return f"{helper}__general[lax.dot_general]"
        return f"{helper}[{function}]" if operation.function in _MATRIX else None

    def through(self, helper: str) -> list[Change]:
        operation = self.operation
        if operation.name == "einsum":
            template = operation.call(add={"_dot_general": for_einsum(helper)})
        elif callee := self.callee(helper):
            template = self.call(callee)
        else:  # A function that the source does not name is handed to the helper.
            variant = "__general" * (helper in _AXIS_AWARE and self.has_dimensions)
            template = operation.call(helper + variant, first=[operation.callee])
        return [operation.replaced_by(template)]

    def call(self, callee: str) -> str:
        """With its options as keywords, as helpers take them."""
        operation, names = self.operation, ("precision", _RESULT)
        start = (
            {"dot_general": 3, "dot": 2}.get(operation.name)
            if "lax" in operation.function
            else None
        )
        extra = dict(zip(names, operation.args[start:], strict=False)) if start else {}
        quoted = {name: self.fault.quote(value) for name, value in extra.items()}
        return operation.call(callee, drop=extra.values(), add=quoted)

    def plainly(self, operand: str | None, accumulator: str) -> list[Change] | None:
        """The literal edit, if the operands can have no other dtypes."""
        operation, fault = self.operation, self.fault
        asked = operation.keywords.get(_RESULT)
        is_literal = asked is None or facts.literal_dtype(fault.module, asked)
        if len(self.operands) < 2 or not is_literal or not spelling.known_function(operation):
            return None
        seen = dict(zip(self.operands, fault.dtypes, strict=True))
        if (pins := fault.pin(seen)) is None:
            return None
        wrap = {
            x: f"{fault.quote(x)}.astype(jnp.{operand})"
            for x in seen
            if operand not in (None, seen[x])
        }
        if accumulator == (self.result if asked else operand):
            template = operation.respelled(wrap)
        else:
            template = operation.call(wrap=wrap, drop=[asked], add={_RESULT: f"jnp.{accumulator}"})
        if accumulator != self.result:
            template = f"({template}).astype({dtypes.spelled(self.result)})"
        return [*pins, operation.replaced_by(template)]

    def offers(
        self, strategy: str, helper: str, plain: tuple[str | None, str] | None = None, **more: Any
    ) -> Iterator[Rewrite]:
        more["refused_on"] = REFUSED_ON.get(helper, ())
        if plain and (changes := self.plainly(*plain)):
            yield Rewrite(strategy, changes, **more)
        yield Rewrite(strategy, self.through(helper), **more)


def for_einsum(helper: str) -> str:
    """The helper as the function that einsum calls, once it has found the dimension numbers."""
    return f"{helper}{'__general' * (helper in _AXIS_AWARE)}[lax.dot_general]"


def at(fault: Fault) -> Product | None:
    operation = fault.operation
    return Product(fault, operation) if operation and len(operation.args) >= 2 else None


def float_rewrites(product: Product) -> Iterator[Rewrite]:
    """For an integer operand and a float result."""
    kinds = product.fault.dtypes
    floats = [dtype for dtype in kinds if dtypes.is_float(dtype)] or ["bfloat16"]
    is_held = all(dtypes.is_float(dtype) or dtypes.bits(dtype) <= 8 for dtype in kinds)
    plain = (floats[0], "float32") if is_held and dtypes.bits(floats[0]) in (16, 32) else None
    return product.offers("float-cast", "_op_in_float", plain, ulps=1)


def integer_rewrites(product: Product) -> Iterator[Rewrite]:
    """For integer operands and an integer result, the fastest that each chip may take first."""
    fault = product.fault
    is_8_bit = all(dtypes.bits(dtype) == 8 or dtype == "bool" for dtype in fault.dtypes)
    is_unsigned = any(map(dtypes.is_unsigned, fault.dtypes))
    (axes, _), _ = fault.equation.params["dimension_numbers"]
    length = fault.equation.operands[0].shape[axes[0]] if axes else 1
    has_vector = any(math.prod(operand.shape) == length for operand in fault.equation.operands)

    slow = "int32 operands do not use the GPU's tensor cores"
    cure = "; --strategy unsigned-dot=zero-point keeps them" * (is_8_bit and is_unsigned)
    if set(fault.dtypes) != {"int8"} and "bool" not in fault.dtypes:
        yield from product.offers(
            "int32-cast", "_op_as_int32", ("int32", "int32"), warning=slow + cure
        )
    if has_vector:
        yield from product.offers("multiply-sum", "_op_by_vector")
    if is_8_bit:
        wraps = product.offers("int8-wrap", "_op_wrapping", ("int8", "int32"))
        yield from wraps if dtypes.bits(product.result) <= 8 else ()
        shifted = list(product.offers("zero-point", "_op_zero_point")) * is_unsigned
        chunked = list(product.offers("bf16-chunks", "_op_bf16_chunks"))
        yield from (*chunked, *shifted) if fault.target in _PREFER_BF16 else (*shifted, *chunked)
    work = "it takes up to 10 int8 products in place of one"
    yield from product.offers("limbs", "_op_in_limbs", stacks=True, warning=work)
