"""Loads, stores and views of refs, and functions that Pallas has dropped."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.experimental.mosaic import gpu as mgpu
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas import triton as pltriton


def _store_masked(ref: Any, val: Array, *, mask: Any = None) -> None:
    """pltpu.store, also for narrow dtypes, whose stores the TPU cannot mask."""
    if mask is None or ref.dtype.itemsize == 4:
        pltpu.store(ref, val, mask=mask)
    else:
        ref[...] = jnp.where(mask, val, ref[...])


def _viewed(ref: Any, dtype: Any) -> Any:
    """The bits of a ref as another dtype of its width: only values can be bitcast."""

    class View:
        def __init__(self) -> None:
            self.shape, self.dtype = ref.shape, jnp.dtype(dtype)

        def __getitem__(self, index: Any) -> Array:
            return lax.bitcast_convert_type(ref[index], dtype)

        def __setitem__(self, index: Any, value: Any) -> None:
            ref[index] = lax.bitcast_convert_type(jnp.astype(value, dtype), ref.dtype)

    assert jnp.dtype(dtype).itemsize == ref.dtype.itemsize
    return View()


def _fragment_as(fragment: Any, dtype: Any) -> Any:
    """A FragmentedArray, cast to a JAX dtype."""
    ir_type = mgpu.utils.dtype_to_ir_type(dtype)
    return fragment.astype(ir_type, is_signed=mgpu.utils.is_signed(dtype))


def _dot(
    a: Array,
    b: Array,
    trans_a: bool = False,
    trans_b: bool = False,
    allow_tf32: Any = None,
    precision: Any = None,
) -> Array:
    """A matrix product accumulated in at least 32 bits, as pl.dot gave it."""
    if allow_tf32 is not None:
        precision = lax.Precision.HIGH if allow_tf32 else lax.Precision.HIGHEST
    if (
        any(jnp.issubdtype(x.dtype, jnp.floating) for x in (a, b))
        or a.dtype == b.dtype == bool
    ):
        dtype = jnp.float64 if jnp.float64 in (a.dtype, b.dtype) else jnp.float32
    else:
        dtype = jnp.int32
    axes = ((0 if trans_a else 1,), (1 if trans_b else 0,)), ((), ())
    return lax.dot_general(
        a, b, axes, precision=precision, preferred_element_type=dtype
    )


def _repeat(x: Array, repeats: int, axis: int) -> Array:
    """Whole copies of x along an axis, as pltpu.repeat gave. Not jnp.repeat."""
    return jnp.tile(x, [repeats if i == axis % x.ndim else 1 for i in range(x.ndim)])


def _store(ref: Any, idx: Any, val: Array) -> None:
    """An assignment to a ref, where an expression is needed."""
    ref[idx] = val


def _swap(ref: Any, idx: Any, val: Array, *, mask: Any = None) -> Array:
    """Store val, and return what was there, as pl.swap did."""
    old = ref[idx]
    ref[idx] = val if mask is None else jnp.where(mask, val, old)
    return old if mask is None else jnp.where(mask, old, val)


def _swap__triton(ref: Any, idx: Any, val: Array, *, mask: Any = None) -> Array:
    """Store val, and return what was there, as pl.swap did."""
    old = pltriton.load(ref.at[idx], mask=mask, other=None if mask is None else val)
    pltriton.store(ref.at[idx], val, mask=mask)
    return old


def _load(ref: Any, idx: Any, *, mask: Any = None, other: Any = None) -> Array:
    """ref[idx], with `other` where the mask is false, as pl.load gave."""
    if mask is None or other is None:
        return ref[idx]
    return jnp.where(mask, ref[idx], jnp.astype(other, ref.dtype))


def _repeat__joined(x: Array, repeats: int, axis: int) -> Array:
    """Whole copies of x along an axis, as pltpu.repeat gave. Not jnp.repeat."""
    return jnp.concatenate([x] * repeats, axis)


def _elements(block_shape: Any, padding: Any = None) -> tuple[Any, ...]:
    """A block shape whose index map counts elements, as under pl.Unblocked."""
    pads = padding or [(0, 0)] * len(block_shape)
    return tuple(
        None if n is None else pl.Element(n, p) for n, p in zip(block_shape, pads)
    )


def _for_loop(nsteps: int, body: Any, init_state: Any) -> Any:
    """Calls body(i, state) for each step, where the body updates it like refs."""

    class Cell:
        def __init__(self, value: Array) -> None:
            self.value, self.shape, self.dtype = value, value.shape, value.dtype

        def __getitem__(self, index: Any) -> Array:
            return self.value[index]

        def __setitem__(self, index: Any, value: Array) -> None:
            is_whole = index is ... or index in ((), slice(None))
            self.value = value if is_whole else self.value.at[index].set(value)

    def step(i: Array, state: Any) -> Any:
        cells = jax.tree.map(Cell, state)
        body(i, cells)
        return jax.tree.map(lambda cell: cell.value, cells)

    return lax.fori_loop(0, nsteps, step, init_state)
