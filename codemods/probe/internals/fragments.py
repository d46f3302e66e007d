"""Runs code written for Mosaic GPU's `FragmentedArray` on ordinary arrays.

No interpreter runs the body of an `inline_mgpu`. But a cast of its result can be run on a splat
fragment, and the MLIR conversions that this emits can be replayed with `jax.numpy`.
"""

import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax._src.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func

_MODULE = "jax.experimental.mosaic.gpu"
_FLOATS = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"}
_FROM_UNSIGNED, _TO_UNSIGNED = {"extui", "uitofp"}, {"fptoui"}
_CONVERSIONS = {"extf", "truncf", "extsi", "trunci", "sitofp", "fptosi"}
_MOVES = {"broadcast", "extract", "from_elements", "shape_cast"}


def dtype_if_fragment(value: object) -> np.dtype[Any] | None:
    module = sys.modules.get(_MODULE)
    if module is None or not isinstance(value, module.FragmentedArray):
        return None
    return _dtype(value.mlir_dtype, value.is_signed is not False)


def _dtype(mlir_type: Any, signed: bool) -> np.dtype[Any]:
    name = str(getattr(mlir_type, "element_type", mlir_type))
    if name == "i1":
        return np.dtype(bool)
    return np.dtype(_FLOATS.get(name) or f"{'' if signed else 'u'}int{name[1:]}")


def replayed(function: Callable[[Any], Any], array: jax.Array) -> jax.Array:
    """`function`, which takes and gives a fragment, applied to each element of `array`."""
    mgpu = sys.modules[_MODULE]
    with mlir.make_ir_context(), ir.Location.unknown():
        module = ir.Module.create()
        int32 = ir.IntegerType.get_signless(32)
        module.operation.attributes["mosaic_gpu.arch_major"] = ir.IntegerAttr.get(int32, 9)
        module.operation.attributes["mosaic_gpu.arch_minor"] = ir.IntegerAttr.get(int32, 0)
        with ir.InsertionPoint(module.body):
            operand = mgpu.utils.dtype_to_ir_type(array.dtype)
            block = func.FuncOp("cast", ([operand], [])).add_entry_block()
        with ir.InsertionPoint(block):
            is_signed = mgpu.utils.is_signed(array.dtype)
            result = function(mgpu.FragmentedArray.splat(*block.arguments, (), is_signed=is_signed))
        known = {block.arguments[0]: array}
        for view in block.operations:
            op = view.operation
            known[op.results[0]] = _replay(op, known[op.operands[0]])
        return known[result.registers.flat[0]].astype(dtype_if_fragment(result))


def _replay(op: Any, value: jax.Array) -> jax.Array:
    name = op.name.partition(".")[2]
    if name in _MOVES:
        return value
    if name not in _CONVERSIONS | _FROM_UNSIGNED | _TO_UNSIGNED:
        raise NotImplementedError(op.name)
    value = jnp.astype(value, _dtype(op.operands[0].type, name not in _FROM_UNSIGNED))
    return value.astype(_dtype(op.results[0].type, name not in _TO_UNSIGNED))
