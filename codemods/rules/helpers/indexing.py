"""Slices, gathers and updates of values, made of iota and `where`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import pallas as pl

Op = Callable[..., Array]


def _take(x: Array, positions: Array, axis: int) -> Array:
    """x at `positions` along an axis, or 0 outside it. The other axes broadcast."""
    wide = x.astype(jnp.float32) if x.dtype.itemsize < 4 else x
    # Summed as bits, so that NaN does not spread and -0.0 stays.
    bits = lax.bitcast_convert_type(wide, f"int{8 * wide.dtype.itemsize}")
    bits, wanted = jnp.expand_dims(bits, axis), jnp.expand_dims(positions, axis + 1)
    shape = jnp.broadcast_shapes(bits.shape, wanted.shape)
    is_wanted = lax.broadcasted_iota(jnp.int32, shape, axis + 1) == wanted
    taken = jnp.where(is_wanted, bits, 0).sum(axis + 1, bits.dtype)
    return lax.bitcast_convert_type(taken, wide.dtype).astype(x.dtype)


def _along(x: Array, axis: int, size: int) -> Array:
    """0, 1, ... size - 1, along one axis of x."""
    shape = [size if i == axis else 1 for i in range(x.ndim)]
    return lax.broadcasted_iota(jnp.int32, shape, axis)


def _by_axis(x: Array, index: Any) -> list[Any]:
    """An index as one entry for each axis of x, without its Nones."""
    parts = [
        p for p in (index if isinstance(index, tuple) else [index]) if p is not None
    ]
    at = next((i for i, part in enumerate(parts) if part is ...), len(parts))
    rest = parts[at + 1 :]
    return [*parts[:at], *[slice(None)] * (x.ndim - at - len(rest)), *rest]


def _sliced(x: Array, index: Any) -> Array:
    """x[index], also with steps: the target slices values only in one piece."""
    shape, parts = jax.eval_shape(lambda: x[index]).shape, _by_axis(x, index)
    if not all(isinstance(part, (slice, int)) for part in parts):
        return x[index]
    y = x.astype(jnp.float32) if x.dtype.itemsize < 4 else x
    for axis, part in enumerate(parts):
        kept = range(x.shape[axis])[part]
        kept = range(kept, kept + 1) if isinstance(kept, int) else kept
        pieces = [(kept[0], len(kept))] if kept.step == 1 else [(i, 1) for i in kept]
        y = jnp.concatenate(
            [lax.slice_in_dim(y, i, i + n, axis=axis) for i, n in pieces], axis
        )
    return y.reshape(shape).astype(x.dtype)


def _indexed(x: Array, index: Any) -> Array:
    """x[index], by comparing positions: the target cannot index values this way."""
    shape, parts = jax.eval_shape(lambda: x[index]).shape, _by_axis(x, index)
    others = [part for part in parts if not isinstance(part, slice)]
    ranks, dtypes = list(map(jnp.ndim, others)), map(jnp.result_type, others)
    if (any(ranks) and ranks != [1]) or jnp.uint32 in dtypes:
        return x[index]
    for axis, part in enumerate(parts):
        size = x.shape[axis]
        if not isinstance(part, slice):
            part = _clamped(part, 1, size)
            x = _take(x, part.reshape(_along(x, axis, part.size).shape), axis)
        elif (kept := range(size)[part]) != range(size):
            x = _take(x, kept.start + kept.step * _along(x, axis, len(kept)), axis)
    return x.reshape(shape)


def _op_flip(op: Op, x: Array, axis: Any = None) -> Array:
    """jnp.flip, as a slice with a negative step."""
    axes = (
        range(x.ndim) if axis is None else [i % x.ndim for i in jax.tree.leaves(axis)]
    )
    return op(
        x, tuple(slice(None, None, -1 if i in axes else 1) for i in range(x.ndim))
    )


def _op_slice(
    op: Op, x: Array, start_indices: Any, limit_indices: Any, strides: Any = None
) -> Array:
    """lax.slice, as an index."""
    return op(
        x, tuple(map(slice, start_indices, limit_indices, strides or [1] * x.ndim))
    )


def _op_slice_in_dim(
    op: Op, x: Array, start_index: Any, limit_index: Any, stride: int = 1, axis: int = 0
) -> Array:
    """lax.slice_in_dim, as an index."""
    return op(
        x, (*[slice(None)] * (axis % x.ndim), slice(start_index, limit_index, stride))
    )


def _roll(x: Array, shift: Any, axis: Any = None) -> Array:
    """jnp.roll, by comparing positions: the target cannot slice values this way."""
    if not isinstance(axis, int) or jnp.ndim(shift):
        return jnp.roll(x, shift, axis)
    axis, size = axis % x.ndim, x.shape[axis]
    return _take(x, (_along(x, axis, size) - shift % size) % size, axis)


def _clamped(start: Any, size: int, length: int) -> Array:
    """Where a dynamic slice begins: negative starts wrap, and it stays inside."""
    if jnp.result_type(start) == jnp.uint32:
        start = jnp.where(start < length, start, length)
    start = jnp.astype(start, jnp.int32)
    return jnp.clip(jnp.where(start < 0, start + length, start), 0, length - size)


def _overflows(start: Any, length: int) -> bool:
    """Whether an index is too narrow for its axis. What JAX does then varies."""
    return bool(jnp.iinfo(jnp.result_type(start)).max < length)


def _dynamic_slice_in_dim(
    x: Array, start_index: Any, slice_size: int, axis: int = 0
) -> Array:
    """lax.dynamic_slice_in_dim, by comparing positions: the target lacks it."""
    axis %= x.ndim
    if _overflows(start_index, x.shape[axis]):
        return lax.dynamic_slice_in_dim(x, start_index, slice_size, axis)
    start = _clamped(start_index, slice_size, x.shape[axis])
    return (
        x
        if slice_size == x.shape[axis]
        else _take(x, start + _along(x, axis, slice_size), axis)
    )


def _dynamic_slice(x: Array, start_indices: Any, slice_sizes: Any) -> Array:
    """lax.dynamic_slice, one axis at a time."""
    for axis, (start, size) in enumerate(zip(start_indices, slice_sizes)):
        x = _dynamic_slice_in_dim(x, start, size, axis)
    return x


def _dynamic_index_in_dim(
    x: Array, index: Any, axis: int = 0, keepdims: bool = True
) -> Array:
    """lax.dynamic_index_in_dim, as a slice of one."""
    row = _dynamic_slice_in_dim(x, index, 1, axis)
    return row if keepdims else row.squeeze(axis)


def _load_slice(ref: Any, start_index: Any, slice_size: int, axis: int = 0) -> Array:
    """lax.dynamic_slice_in_dim of what a ref holds: the target slices only refs so."""
    axis %= len(ref.shape)
    start = _clamped(start_index, slice_size, ref.shape[axis])
    return ref[(*[slice(None)] * axis, pl.ds(start, slice_size))]


def _take_along_axis(
    arr: Array, indices: Array, axis: Any = -1, mode: Any = None
) -> Array:
    """jnp.take_along_axis, by comparing positions: the target lacks this gather."""
    is_known = mode in (None, "fill", "clip", "promise_in_bounds")
    if axis is None or not is_known or indices.dtype == jnp.uint32:
        return jnp.take_along_axis(arr, indices, axis, mode)
    axis, size = axis % arr.ndim, arr.shape[axis]
    indices = indices.astype(jnp.int32)
    indices = jnp.where(indices < 0, indices + size, indices)
    inside = jnp.clip(indices, 0, size - 1)
    taken = _take(arr.astype(jnp.float32) if arr.itemsize < 4 else arr, inside, axis)
    if mode in (None, "fill"):  # As JAX marks what is out of bounds.
        limits = (
            jnp.iinfo(arr.dtype) if jnp.issubdtype(arr.dtype, jnp.integer) else None
        )
        fill = taken.dtype.type(limits.min or limits.max) if limits else jnp.nan
        taken = jnp.where(indices == inside, taken, fill)
    return taken.astype(arr.dtype)


def _take_rows(a: Array, indices: Array, axis: Any = None) -> Array:
    """jnp.take, as a gather along one axis."""
    if axis is None or jnp.ndim(indices) != 1 or indices.dtype != jnp.int32:
        return jnp.take(a, indices, axis)
    shape = [-1 if i == axis % a.ndim else 1 for i in range(a.ndim)]
    return _take_along_axis(a, indices.reshape(shape), axis)


def _updated(x: Array, index: Any, value: Any, how: str = "set") -> Array:
    """x.at[index].set(value), or .add and so on, as a select in place of a scatter."""
    parts = _by_axis(x, index)
    is_basic = all(isinstance(part, slice) or jnp.ndim(part) == 0 for part in parts)
    keeps_dtype = jnp.result_type(x, value) == x.dtype and x.dtype != jnp.bool_
    if not (is_basic and keeps_dtype and jax.eval_shape(lambda: x[index]).size):
        return getattr(x.at[index], how)(value)
    wide = jnp.float32 if jnp.issubdtype(x.dtype, jnp.floating) else jnp.int32
    old = x.astype(wide) if x.itemsize < 4 else x
    new = jnp.astype(value, x.dtype).astype(old.dtype)
    sliced = [i for i, part in enumerate(parts) if isinstance(part, slice)]
    extents = dict(zip(reversed(sliced), reversed(new.shape)))
    new = new.reshape([extents.get(i, 1) for i in range(x.ndim)]) if new.ndim else new
    is_hit = jnp.ones(x.shape, bool)
    for axis, (part, size) in enumerate(zip(parts, x.shape)):
        position = lax.broadcasted_iota(jnp.int32, x.shape, axis)
        if not isinstance(part, slice):
            is_hit &= position == jnp.astype(part, jnp.int32) + size * (part < 0)
        elif (kept := range(size)[part]) != range(size):
            rank, rest = divmod(position - kept.start, kept.step)
            is_hit &= (rest == 0) & (rank >= 0) & (rank < len(kept))
            if extents.get(axis, 1) > 1:
                new = _take(
                    new, (_along(x, axis, size) - kept.start) // kept.step, axis
                )
    new = (
        new
        if how == "set"
        else getattr(jnp, {"min": "minimum", "max": "maximum"}.get(how, how))(old, new)
    )
    return jnp.where(is_hit, new, old).astype(x.dtype)


def _dynamic_update_slice(x: Array, update: Array, start_indices: Any) -> Array:
    """lax.dynamic_update_slice, as a select: the target lacks it for values."""
    if any(map(_overflows, start_indices, x.shape)):
        return lax.dynamic_update_slice(x, update, start_indices)
    old, new = (v.astype(jnp.float32) if v.itemsize < 4 else v for v in (x, update))
    is_hit = jnp.ones(x.shape, bool)
    for axis, (start, size, length) in enumerate(
        zip(start_indices, update.shape, x.shape)
    ):
        if size < length:
            start = _clamped(start, size, length)
            rank = lax.broadcasted_iota(jnp.int32, x.shape, axis) - start
            is_hit &= (rank >= 0) & (rank < size)
            new = _take(new, _along(x, axis, length) - start, axis) if size > 1 else new
    return jnp.where(is_hit, new, old).astype(x.dtype)


def _dynamic_update_slice_in_dim(
    x: Array, update: Array, start_index: Any, axis: int
) -> Array:
    """lax.dynamic_update_slice_in_dim, as an update that starts at 0 on other axes."""
    starts = [start_index if i == axis % x.ndim else 0 for i in range(x.ndim)]
    return _dynamic_update_slice(x, update, starts)
