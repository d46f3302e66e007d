"""Operations that a target lacks, made of those that it has."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

Op = Callable[..., Array]


def _index_of(extreme: Op, x: Array, axis: Any = None, keepdims: Any = None) -> Array:
    """Where x is first at its extreme: argmax for jnp.max, argmin for jnp.min."""
    if x.dtype == jnp.uint32:  # With its top bit flipped, it sorts as int32.
        x = (x ^ jnp.uint32(1 << 31)).astype(jnp.int32)
    elif x.dtype.itemsize < 4:
        x = x.astype(jnp.float32)
    position = jnp.zeros(x.shape, jnp.int32)
    for i in range(x.ndim) if axis is None else [axis % x.ndim]:
        position = position * x.shape[i] + lax.broadcasted_iota(jnp.int32, x.shape, i)
    is_extreme = (x == extreme(x, axis, keepdims=True)) | (x != x)  # NaN beats all.
    first = jnp.where(is_extreme, position, x.size).min(axis, keepdims=bool(keepdims))
    return first.astype(int)


def _scan(combine: Op, op: Op, x: Array, axis: Any = None, **options: Any) -> Array:
    """op(x, axis), a running `combine`, in log2(n) shifts: the target has no scans."""
    along = {} if axis is None else {"axis": axis}
    dtype = jax.eval_shape(lambda: op(x, **along, **options)).dtype
    if axis is None and x.ndim != 1:
        return op(x, **options)
    axis, x = (axis or 0) % x.ndim, x.astype(dtype)
    if dtype.itemsize < 4:
        x = x.astype(jnp.float32 if jnp.issubdtype(dtype, jnp.floating) else jnp.int32)
    size, sign = x.shape[axis], -1 if options.get("reverse") else 1
    position = lax.broadcasted_iota(jnp.int32, x.shape, axis)
    before = position if sign == 1 else size - 1 - position
    for shift in (1 << step for step in range((size - 1).bit_length())):
        x = jnp.where(before >= shift, combine(x, jnp.roll(x, sign * shift, axis)), x)
    return x.astype(dtype)


def _prod(
    x: Array, axis: Any = None, *, dtype: Any = None, keepdims: bool = False
) -> Array:
    """jnp.prod, by multiplying halves: the target has no such reduction."""
    out = jax.eval_shape(lambda: jnp.prod(x, axis, dtype=dtype, keepdims=keepdims))
    x = x.astype(out.dtype)
    if out.dtype.itemsize < 4:
        x = x.astype(
            jnp.float32 if jnp.issubdtype(x.dtype, jnp.floating) else jnp.int32
        )
    for i in range(x.ndim) if axis is None else jax.tree.leaves(axis):
        while x.shape[i] > 1:
            if x.shape[i] % 2:
                x = jnp.concatenate(
                    [x, jnp.ones_like(lax.slice_in_dim(x, 0, 1, axis=i))], i
                )
            x = jnp.multiply(*jnp.split(x, 2, i))
    return x.reshape(out.shape).astype(out.dtype)


def _top_k(operand: Array, k: int) -> Any:
    """lax.top_k, by k rounds of max: the target has no sorting."""
    x = operand.astype(jnp.float32) if operand.dtype.itemsize < 4 else operand
    if x.dtype.itemsize > 4:
        return lax.top_k(operand, k)

    def order(bits: Array) -> Array:
        """Makes the bits sort as int32, and undoes that."""
        if x.dtype == jnp.float32:
            return bits ^ ((bits >> 31) & 0x7FFFFFFF)
        return bits ^ -(1 << 31) if x.dtype == jnp.uint32 else bits

    key, size = order(lax.bitcast_convert_type(x, jnp.int32)), x.shape[-1]
    left = lax.broadcasted_iota(jnp.int32, x.shape, x.ndim - 1)  # `size` once taken.
    keys = indices = rank = lax.broadcasted_iota(
        jnp.int32, (*x.shape[:-1], k), x.ndim - 1
    )
    for i in range(k):
        best = jnp.where(left < size, key, -(1 << 31)).max(-1, keepdims=True)
        index = jnp.where(key == best, left, size).min(-1, keepdims=True)
        left = jnp.where(left == index, size, left)
        keys, indices = (
            jnp.where(rank == i, best, keys),
            jnp.where(rank == i, index, indices),
        )
    return [
        lax.bitcast_convert_type(order(keys), x.dtype).astype(operand.dtype),
        indices,
    ]


def _any(x: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    """jnp.any, as a maximum: the target has no reductions over booleans."""
    return jnp.where(x != 0, 1, 0).max(axis, keepdims=keepdims) == 1


def _all(x: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    """jnp.all, as a maximum: the target has no reductions over booleans."""
    return jnp.where(x != 0, 0, 1).max(axis, keepdims=keepdims) == 0


def _isfinite(x: Array) -> Array:
    """jnp.isfinite, which the target lacks."""
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return jnp.isfinite(x)
    return jnp.abs(x.astype(jnp.float32) if x.itemsize < 4 else x) < jnp.inf


def _floor(x: Array) -> Array:
    """jnp.floor, which the target lacks: round, and step back if that went up."""
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return jnp.floor(x)
    nearest = jnp.round(x)
    return jnp.where(nearest > x, nearest - 1, nearest)


def _ceil(x: Array) -> Array:
    """jnp.ceil, which the target lacks: round, and step on if that went down."""
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return jnp.ceil(x)
    nearest = jnp.round(x)
    return jnp.where(nearest < x, -(-1 - nearest), nearest)  # -0.7 gives -0.0.


def _round(x: Array) -> Array:
    """jnp.round, which the target lacks: to the nearest integer, and ties to even."""
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return jnp.round(x)
    size = jnp.abs(x.astype(jnp.float32) if x.itemsize < 4 else x)
    low = jnp.floor(size)
    is_odd = low != 2 * jnp.floor(low / 2)
    size = jnp.where((size - low > 0.5) | ((size - low == 0.5) & is_odd), low + 1, low)
    return jnp.where(x == 0, x, jnp.where(x < 0, size * -1, size).astype(x.dtype))


def _expm1(x: Array) -> Array:
    """jnp.expm1, which the target lacks. Near 0, exp(x) - 1 would cancel."""
    dtype = jax.eval_shape(jnp.expm1, x).dtype
    x = x.astype(jnp.promote_types(dtype, jnp.float32))
    series = 1 / 2 + x * (
        1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720 + x / 5040)))
    )
    if x.dtype not in (jnp.float32,):
        return jnp.expm1(x)
    return jnp.where(abs(x) < 0.35, x * (1 + x * series), jnp.exp(x) - 1).astype(dtype)


def _negative_power(x: Array, y: Any) -> Array:
    """x ** y, as a reciprocal for negative whole y: the target lacks those powers."""
    return (
        1 / x**-y
        if isinstance(y, int) and y < 0 and jnp.issubdtype(x.dtype, jnp.floating)
        else x**y
    )


def _population_count(x: Array) -> Array:
    """lax.population_count, by adding neighbouring groups of bits."""
    if x.dtype.itemsize > 4:
        return lax.population_count(x)
    bits = x.astype(jnp.uint32) & jnp.uint32((1 << jnp.iinfo(x.dtype).bits) - 1)
    bits -= (bits >> 1) & 0x55555555
    bits = (bits & 0x33333333) + ((bits >> 2) & 0x33333333)
    bits = (bits + (bits >> 4)) & 0x0F0F0F0F
    return ((bits * 0x01010101) >> 24).astype(x.dtype)


def _clz(x: Array) -> Array:
    """lax.clz, which the target has for int32 only."""
    spare = 32 - jnp.iinfo(x.dtype).bits
    if spare < 0:
        return lax.clz(x)
    bits = x.astype(jnp.int32) & ((1 << 32 - spare) - 1 if spare else -1)
    return (lax.clz(bits) - spare).astype(x.dtype)
