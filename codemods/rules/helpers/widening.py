"""Widen, operate, narrow."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

Op = Callable[..., Array]


def _in_32_bits(op: Op, *operands: Any) -> Array:
    """op(*operands), also for narrow integers, on which the target cannot compute."""
    dtype = jnp.result_type(*operands)
    if not (dtype.itemsize < 4 and not jnp.issubdtype(dtype, jnp.floating)):
        return op(*operands)
    wide = jnp.uint32 if jnp.issubdtype(dtype, jnp.unsignedinteger) else jnp.int32
    result = op(*(jnp.astype(x, dtype).astype(wide) for x in operands))
    return result.astype(jax.eval_shape(op, *operands).dtype)


def _in_float32(op: Op, *operands: Any) -> Array:
    """op(*operands), also for narrow floats, for which the target lacks it."""
    dtype = jnp.result_type(*operands)
    if not (dtype.itemsize < 4 and jnp.issubdtype(dtype, jnp.floating)):
        return op(*operands)
    result = op(*(jnp.astype(x, dtype).astype(jnp.float32) for x in operands))
    return result.astype(jax.eval_shape(op, *operands).dtype)


def _ordered_as_float32(op: Op, *operands: Any) -> Array:
    """op(*operands), also for narrow integers: the target compares them as floats."""
    dtype = jnp.result_type(*operands)
    if not (dtype.itemsize < 4 and not jnp.issubdtype(dtype, jnp.floating)):
        return op(*operands)
    result = op(*(jnp.astype(x, dtype).astype(jnp.float32) for x in operands))
    return result.astype(jax.eval_shape(op, *operands).dtype)


def _ordered_as_int32(op: Op, *operands: Any) -> Array:
    """op(*operands), also for uint32: with its top bit flipped, it sorts as int32."""
    if jnp.result_type(*operands) not in (jnp.uint32,):
        return op(*operands)
    top = jnp.uint32(1 << 31)
    flipped = ((jnp.astype(x, jnp.uint32) ^ top).astype(jnp.int32) for x in operands)
    return op(*flipped).astype(jnp.uint32) ^ top


def _op_widened(op: Op, x: Array, *args: Any, **options: Any) -> Array:
    """op, also for dtypes narrower than 32 bits, for which the target lacks it."""
    if not x.dtype.itemsize < 4:
        return op(x, *args, **options)
    dtype = jax.eval_shape(lambda: op(x, *args, **options)).dtype
    wide = jnp.float32 if jnp.issubdtype(x.dtype, jnp.floating) else jnp.int32
    return op(x.astype(wide), *args, **options).astype(dtype)


def _op_as_float32(op: Op, x: Array, *args: Any, **options: Any) -> Array:
    """op, also for narrow dtypes: the target has it for float32, which holds them."""
    if not x.dtype.itemsize < 4:
        return op(x, *args, **options)
    dtype = jax.eval_shape(lambda: op(x, *args, **options)).dtype
    return op(x.astype(jnp.float32), *args, **options).astype(dtype)


def _op_signed(op: Op, x: Array, *args: Any, **options: Any) -> Array:
    """op, also for unsigned and narrow integers: they wrap just as int32 does."""
    dtype = jax.eval_shape(lambda: op(x, *args, **options)).dtype
    if not (x.dtype.kind in "iub" and dtype.kind in "iu" and dtype.itemsize <= 4):
        return op(x, *args, **options)
    options["dtype"] = jnp.int32
    return op(x.astype(jnp.int32), *args, **options).astype(dtype)


def _op_unsigned(op: Op, x: Array, *args: Any, **options: Any) -> Array:
    """op, also for uint32: with its top bit flipped, it sorts as int32."""
    if x.dtype not in (jnp.uint32,):
        return op(x, *args, **options)
    top = jnp.uint32(1 << 31)
    return op((x ^ top).astype(jnp.int32), *args, **options).astype(jnp.uint32) ^ top


def _cast_in_steps(x: Array, dtype: Any) -> Array:
    """x.astype(dtype): the target converts narrow dtypes only by way of 32 bits."""
    if x.dtype.itemsize < 4 and x.dtype != dtype:
        x = x.astype(
            jnp.float32 if jnp.issubdtype(x.dtype, jnp.floating) else jnp.int32
        )
    return x.astype(dtype)


def _mul(x: Any, y: Any, *, out_dtype: Any = None) -> Array:
    """lax.mul, with casts in place of out_dtype, which Pallas does not lower."""
    if out_dtype is not None:
        x, y = (lax.convert_element_type(v, out_dtype) for v in (x, y))
    return lax.mul(x, y)
