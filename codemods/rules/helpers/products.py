"""Matrix products of the dtypes that the matrix units lack."""

import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

Op = Callable[..., Array]


def _op_as_int32(op: Op, a: Array, b: Array, *args: Any, **options: Any) -> Array:
    """op, also for integers other than int8, which the target multiplies in int32."""
    dtype = jax.eval_shape(lambda: op(a, b, *args, **options)).dtype
    is_integer = all(jnp.issubdtype(t, jnp.integer) for t in (a.dtype, b.dtype, dtype))
    if not (is_integer and dtype.itemsize <= 4) or a.dtype == b.dtype == jnp.int8:
        return op(a, b, *args, **options)
    options["preferred_element_type"] = jnp.int32
    return op(a.astype(jnp.int32), b.astype(jnp.int32), *args, **options).astype(dtype)


def _op_wrapping(op: Op, a: Array, b: Array, *args: Any, **options: Any) -> Array:
    """op, also for 8-bit results: they wrap alike for signed and unsigned operands."""
    dtype = jax.eval_shape(lambda: op(a, b, *args, **options)).dtype
    if not all(t.kind in "iub" and t.itemsize == 1 for t in (a.dtype, b.dtype, dtype)):
        return op(a, b, *args, **options)
    options["preferred_element_type"] = jnp.int32
    return op(a.astype(jnp.int8), b.astype(jnp.int8), *args, **options).astype(dtype)


def _op_in_float(op: Op, a: Array, b: Array, *args: Any, **options: Any) -> Array:
    """op, also for integers when the result is a float: they are converted first."""
    dtype = jax.eval_shape(lambda: op(a, b, *args, **options)).dtype
    widths = [x.dtype.itemsize for x in (a, b) if jnp.issubdtype(x.dtype, jnp.integer)]
    if not (widths and jnp.issubdtype(dtype, jnp.floating)):
        return op(a, b, *args, **options)
    # bfloat16 holds every 8-bit integer exactly.
    common = jnp.result_type(a, b, jnp.bfloat16) if max(widths) == 1 else dtype
    options["preferred_element_type"] = jnp.promote_types(dtype, jnp.float32)
    return op(a.astype(common), b.astype(common), *args, **options).astype(dtype)


def _op_zero_point(op: Op, a: Array, b: Array, **options: Any) -> Array:
    """op, also for uint8 matrices: the target multiplies only signed integers."""
    out = jax.eval_shape(lambda: op(a, b, **options))
    is_8_bit = {a.dtype.name, b.dtype.name} in ({"uint8"}, {"uint8", "int8"})
    is_integer = out.dtype.kind in "iu" and out.dtype.itemsize <= 4
    if not (is_8_bit and is_integer and out.ndim == a.ndim >= b.ndim >= 2):
        return op(a, b, **options)
    # Move uint8 down by 128 into int8, and add back what that takes from each sum.
    x, y = ((v ^ 128).astype(jnp.int8) if v.dtype == jnp.uint8 else v for v in (a, b))
    product = op(x, y, preferred_element_type=jnp.int32)
    if a.dtype == jnp.uint8:
        taken = 128 * a.shape[-1] * (b.dtype == jnp.uint8)
        product += 128 * (y.astype(jnp.int32).sum(-2, keepdims=True) + taken)
    if b.dtype == jnp.uint8:
        product += 128 * x.astype(jnp.int32).sum(-1, keepdims=True)
    return product.astype(out.dtype)


def _op_zero_point__general(
    op: Op, a: Array, b: Array, dimension_numbers: Any, *args: Any, **options: Any
) -> Array:
    """op, also for uint8: the target multiplies only signed integers."""
    out = jax.eval_shape(lambda: op(a, b, dimension_numbers, *args, **options))
    is_8_bit = {a.dtype.name, b.dtype.name} in ({"uint8"}, {"uint8", "int8"})
    if not (is_8_bit and out.dtype.kind in "iu" and out.dtype.itemsize <= 4):
        return op(a, b, dimension_numbers, *args, **options)
    (a_axes, b_axes), (a_batch, b_batch) = dimension_numbers

    def sums(v: Array, axes: Any, batch: Any, first_free: int) -> Array:
        kept, free = [i for i in range(v.ndim) if i not in axes], first_free
        order = [*batch, *(i for i in kept if i not in batch)]
        places = [*range(len(batch)), *range(free, free + len(kept) - len(batch))]
        total = v.astype(jnp.int32).sum(axes).transpose([kept.index(i) for i in order])
        return lax.broadcast_in_dim(128 * total, out.shape, places)

    # Move uint8 down by 128 into int8, and add back what that takes from each sum.
    x, y = ((v ^ 128).astype(jnp.int8) if v.dtype == jnp.uint8 else v for v in (a, b))
    product = op(x, y, dimension_numbers, preferred_element_type=jnp.int32)
    if a.dtype == jnp.uint8:
        product += sums(y, b_axes, b_batch, a.ndim - len(a_axes))
    if b.dtype == jnp.uint8:
        product += sums(a, a_axes, a_batch, len(a_batch))
    return product.astype(out.dtype)


def _op_bf16_chunks(op: Op, a: Array, b: Array, **options: Any) -> Array:
    """op, also for 8-bit integer matrices, which bfloat16 holds exactly."""
    dtype = jax.eval_shape(lambda: op(a, b, **options)).dtype
    is_8_bit = {a.dtype.name, b.dtype.name} <= {"uint8", "int8"}
    is_integer = dtype.kind in "iu" and dtype.itemsize <= 4
    if not (is_8_bit and is_integer and a.ndim and b.ndim):
        return op(a, b, **options)
    # A sum of 256 products stays below 2**24, so float32 holds it exactly too.
    cuts = list(range(256, a.shape[-1], 256))
    xs = jnp.split(a.astype(jnp.bfloat16), cuts, -1)
    ys = jnp.split(b.astype(jnp.bfloat16), cuts, max(b.ndim - 2, 0))
    parts = (op(x, y, preferred_element_type=jnp.float32) for x, y in zip(xs, ys))
    return jnp.astype(sum(part.astype(jnp.int32) for part in parts), dtype)


def _op_bf16_chunks__general(
    op: Op, a: Array, b: Array, dimension_numbers: Any, *args: Any, **options: Any
) -> Array:
    """op, also for 8-bit integers, which bfloat16 holds exactly."""
    dtype = jax.eval_shape(lambda: op(a, b, dimension_numbers, *args, **options)).dtype
    (a_axes, b_axes), _ = dimension_numbers
    is_8_bit = {a.dtype.name, b.dtype.name} <= {"uint8", "int8"}
    if not (
        is_8_bit and dtype.kind in "iu" and dtype.itemsize <= 4 and len(a_axes) == 1
    ):
        return op(a, b, dimension_numbers, *args, **options)
    # A sum of 256 products stays below 2**24, so float32 holds it exactly too.
    cuts = list(range(256, a.shape[a_axes[0]], 256))
    xs = jnp.split(a.astype(jnp.bfloat16), cuts, a_axes[0])
    ys = jnp.split(b.astype(jnp.bfloat16), cuts, b_axes[0])
    parts = (
        op(x, y, dimension_numbers, preferred_element_type=jnp.float32)
        for x, y in zip(xs, ys)
    )
    return jnp.astype(sum(part.astype(jnp.int32) for part in parts), dtype)


def _op_by_vector(op: Op, a: Array, b: Array, **options: Any) -> Array:
    """op, also for integers by a vector, which the matrix unit does not take."""
    dtype = jax.eval_shape(lambda: op(a, b, **options)).dtype
    is_integer = all(jnp.issubdtype(t, jnp.integer) for t in (a.dtype, b.dtype, dtype))
    if not (is_integer and dtype.itemsize <= 4 and min(a.ndim, b.ndim) == 1):
        return op(a, b, **options)
    x, y = a.astype(jnp.int32), b.astype(jnp.int32)
    product = (x * y).sum(-1) if b.ndim == 1 else (x[:, None] * y).sum(-2)
    return product.astype(dtype)


def _op_by_vector__general(
    op: Op, a: Array, b: Array, dimension_numbers: Any, *args: Any, **options: Any
) -> Array:
    """op, also for integers by a vector, which the matrix unit does not take."""
    out = jax.eval_shape(lambda: op(a, b, dimension_numbers, *args, **options))
    axes, (batch, _) = dimension_numbers
    is_integer = all(jnp.issubdtype(x.dtype, jnp.integer) for x in (a, b, out))
    if not (is_integer and out.dtype.itemsize <= 4 and len(axes[0]) == 1 and not batch):
        return op(a, b, dimension_numbers, *args, **options)
    (vector, _), (matrix, [axis]) = sorted(zip((a, b), axes), key=lambda p: p[0].size)
    if vector.size != matrix.shape[axis]:
        return op(a, b, dimension_numbers, *args, **options)
    along = [-1 if i == axis else 1 for i in range(matrix.ndim)]
    terms = matrix.astype(jnp.int32) * vector.astype(jnp.int32).reshape(along)
    return terms.sum(axis).reshape(out.shape).astype(out.dtype)


def _op_in_limbs(op: Op, a: Array, b: Array, *args: Any, **options: Any) -> Array:
    """op for any integers, as a sum of int8 products: the target has no others."""
    dtype = jax.eval_shape(lambda: op(a, b, *args, **options)).dtype
    is_integer = all(jnp.issubdtype(t, jnp.integer) for t in (a.dtype, b.dtype, dtype))
    if not (is_integer and dtype.itemsize <= 4):
        return op(a, b, *args, **options)

    def limbs(x: Array) -> Any:
        """Digits from -128 to 127, in base 256, lowest first."""
        rest, largest = x.astype(jnp.int32), jnp.iinfo(x.dtype).max
        while largest:
            yield rest.astype(jnp.int8)
            rest, largest = (rest + 128) >> 8, (largest + 128) >> 8

    options["preferred_element_type"] = jnp.int32
    size, ys = dtype.itemsize, list(limbs(b))
    parts = (
        op(x, y, *args, **options) << 8 * (i + j)
        for i, x in zip(range(size), limbs(a))
        for j, y in enumerate(ys[: size - i])  # Higher products overflow the result.
    )
    return jnp.astype(sum(parts), dtype)


def _op_in_full(op: Op, a: Array, b: Array, *args: Any, **options: Any) -> Array:
    """op, but a product of uint8 with 8-bit integers is int32, and does not wrap."""
    if {a.dtype.name, b.dtype.name} in ({"uint8"}, {"uint8", "int8"}):
        options["preferred_element_type"] = jnp.int32
    return op(a, b, *args, **options)


def _op_accumulated(op: Op, a: Array, b: Array, *args: Any, **options: Any) -> Array:
    """op, also for narrow results: the target accumulates in 32 bits only."""
    dtype = jax.eval_shape(lambda: op(a, b, *args, **options)).dtype
    if not (a.dtype == b.dtype == dtype and dtype.itemsize < 4 and dtype != jnp.bool_):
        return op(a, b, *args, **options)
    is_float = jnp.issubdtype(dtype, jnp.floating)
    options["preferred_element_type"] = jnp.float32 if is_float else jnp.int32
    return op(a, b, *args, **options).astype(dtype)


def _op_in_bfloat16(op: Op, a: Array, b: Array, *args: Any, **options: Any) -> Array:
    """op, also for 8-bit floats, which the target lacks and bfloat16 holds exactly."""
    dtype = jax.eval_shape(lambda: op(a, b, *args, **options)).dtype
    is_tiny = [x.dtype.name.startswith(("float8", "float4")) for x in (a, b)]
    if not (any(is_tiny) and jnp.issubdtype(dtype, jnp.floating)):
        return op(a, b, *args, **options)
    x, y = (v.astype(jnp.bfloat16) if tiny else v for v, tiny in zip((a, b), is_tiny))
    options["preferred_element_type"] = jnp.float32 if dtype.itemsize < 4 else dtype
    return op(x, y, *args, **options).astype(dtype)


def _op_in_float32(op: Op, a: Array, b: Array, *args: Any, **options: Any) -> Array:
    """op, also for narrow floats where the target needs float32 operands."""
    dtype = jax.eval_shape(lambda: op(a, b, *args, **options)).dtype
    is_float = all(jnp.issubdtype(t, jnp.floating) for t in (a.dtype, b.dtype, dtype))
    if not (is_float and max(a.itemsize, b.itemsize) <= dtype.itemsize <= 4):
        return op(a, b, *args, **options)
    options["preferred_element_type"] = jnp.float32
    x, y = a.astype(jnp.float32), b.astype(jnp.float32)
    return op(x, y, *args, **options).astype(dtype)


def _op_of_int32(op: Op, a: Array, b: Array, *args: Any, **options: Any) -> Array:
    """op of both operands as int32. The target takes int8 only as it is."""
    if a.dtype == b.dtype == jnp.int8:
        options = {"preferred_element_type": jnp.int32, **options}
        return op(a, b, *args, **options)
    return op(a.astype(jnp.int32), b.astype(jnp.int32), *args, **options)


def _op_as_tensordot(
    op: Op, a: Array, b: Array, axes: Any = 2, **options: Any
) -> Array:
    """jnp.tensordot, by way of a function that takes dimension numbers."""
    if isinstance(axes, int):
        axes = range(-axes, 0), range(axes)
    pairs = zip((a, b), ([i] if isinstance(i, int) else i for i in axes))
    contracted = tuple(tuple(i % x.ndim for i in group) for x, group in pairs)
    dtype = options.pop("preferred_element_type", None) or jnp.result_type(a, b)
    return op(a, b, (contracted, ((), ())), preferred_element_type=dtype, **options)


def _conv_by_taps(
    lhs: Array, rhs: Array, window_strides: Any, padding: Any, **options: Any
) -> Array:
    """lax.conv_general_dilated, as one matrix product for each tap of the window."""
    args = lhs, rhs, window_strides, padding
    out = jax.eval_shape(lambda: lax.conv_general_dilated(*args, **options))
    plain = {"dimension_numbers", "precision", "preferred_element_type"}
    if set(options) - plain or lhs.ndim < 3:
        return lax.conv_general_dilated(*args, **options)
    layout = lax.conv_dimension_numbers(
        lhs.shape, rhs.shape, options.get("dimension_numbers")
    )
    (batch, feature, *space), (outputs, inputs, *window), out_axes = layout
    x, w = (
        lhs.transpose(batch, *space, feature),
        rhs.transpose(*window, inputs, outputs),
    )
    if isinstance(padding, str):
        padding = lax.padtype_to_pads(
            x.shape[1:-1], w.shape[:-2], window_strides, padding
        )
    # Slicing and padding need 32-bit elements.
    x = x.astype(jnp.float32) if x.itemsize < 4 else x
    x = jnp.pad(x, [(0, 0), *padding, (0, 0)])
    sizes = [out.shape[axis] for axis in out_axes[2:]]
    wide = jnp.float32 if jnp.issubdtype(out.dtype, jnp.floating) else jnp.int32
    total = jnp.zeros(
        (), jnp.promote_types(wide, wide if out.dtype.itemsize <= 4 else out.dtype)
    )
    for tap in itertools.product(*map(range, w.shape[:-2])):
        spans = (
            slice(t, t + (n - 1) * s + 1, s)
            for t, n, s in zip(tap, sizes, window_strides)
        )
        patch = x[(slice(None), *spans)].reshape(-1, x.shape[-1]).astype(lhs.dtype)
        total += jnp.dot(
            patch,
            w[tap],
            precision=options.get("precision"),
            preferred_element_type=total.dtype,
        )
    total = total.reshape(x.shape[0], *sizes, -1)
    order = out_axes[0], *out_axes[2:], out_axes[1]
    return total.transpose([order.index(i) for i in range(total.ndim)]).astype(
        out.dtype
    )
