"""What code with no runnable meaning is taken to mean.

A reference program calls these in place of what fails. They share no code with the edits that are
compared with them. `benchmarks/api_history.py` checks the removed functions' fixtures against the
releases that had them.
"""

import importlib
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from .internals.removed import atomic, load, store, swap

__all__ = ["atomic", "load", "store", "swap"]


def cast(value: Any, dtype: Any) -> jax.Array:
    return lax.convert_element_type(value, dtype)


def with_int32_operands(product: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """A product of 8-bit integers that does not wrap."""
    arrays = [x for x in args if isinstance(x, jax.Array)]
    if {x.dtype.name for x in arrays} not in ({"uint8"}, {"uint8", "int8"}):
        return product(*args, **options)
    options.pop("preferred_element_type", None)
    return product(
        *(x.astype(jnp.int32) if isinstance(x, jax.Array) else x for x in args), **options
    )


class View:
    """A ref whose bits are read and written as another dtype of the same width."""

    def __init__(self, ref: Any, dtype: Any) -> None:
        self._ref, self.dtype, self.shape = ref, jnp.dtype(dtype), ref.shape
        if self.dtype.itemsize != ref.dtype.itemsize:
            raise NotImplementedError("a view of another width has no agreed layout")

    def __getitem__(self, index: Any) -> jax.Array:
        return lax.bitcast_convert_type(self._ref[index], self.dtype)

    def __setitem__(self, index: Any, value: Any) -> None:
        self._ref[index] = lax.bitcast_convert_type(cast(value, self.dtype), self._ref.dtype)


def inline_mgpu(*, arg_types: Any = (), return_type: Any = None) -> Any:
    """A declaration that names shapes and dtypes, but leaves the layouts open."""
    plgpu = importlib.import_module("jax.experimental.pallas.mosaic_gpu")
    any_layout = plgpu.Layout.WGMMA

    def argument(kind: Any) -> Any:
        return any_layout if hasattr(kind, "dtype") else kind

    def result(kind: Any) -> Any:
        return plgpu.ShapeDtypeStruct(kind.shape, kind.dtype, layout=any_layout)

    arguments, results = jax.tree.map(argument, tuple(arg_types)), jax.tree.map(result, return_type)
    return plgpu.inline_mgpu(arg_types=arguments, return_type=results)


def dot(
    a: jax.Array,
    b: jax.Array,
    trans_a: bool = False,
    trans_b: bool = False,
    allow_tf32: bool | None = None,
    precision: Any = None,
) -> jax.Array:
    """`pl.dot`, as it last was."""
    if a.ndim != 2 or b.ndim != 2 or (allow_tf32 is not None and precision is not None):
        raise ValueError("pl.dot took two matrices, and one way to name a precision")
    precision = {True: lax.Precision.HIGH, False: lax.Precision.HIGHEST, None: precision}[
        allow_tf32
    ]
    names = a.dtype.name, b.dtype.name
    if any("float" in name for name in names) or names == ("bool", "bool"):
        result = "float64" if "float64" in names else "float32"
    else:
        result = "int32"
    axes = ((int(not trans_a),), (int(bool(trans_b)),)), ((), ())
    return lax.dot_general(a, b, axes, precision=precision, preferred_element_type=result)


def repeat(x: jax.Array, repeats: int, axis: int) -> jax.Array:
    """`pltpu.repeat`, as the hardware ran it: whole copies, end to end."""
    return jnp.concatenate([x] * repeats, axis)


def block_spec(index_map: Any = None, block_shape: Any = None, **options: Any) -> Any:
    """`pl.BlockSpec` with its arguments in their first order."""
    pl = importlib.import_module("jax.experimental.pallas")
    return pl.BlockSpec(block_shape=block_shape, index_map=index_map, **options)


def unblocked(block_shape: Any, padding: Any = None) -> tuple[Any, ...]:
    """The block shape of `indexing_mode=pl.Unblocked(padding)`: index maps count elements."""
    pl = importlib.import_module("jax.experimental.pallas")
    pads = padding or [(0, 0)] * len(block_shape)
    return tuple(n and pl.Element(n, tuple(pad)) for n, pad in zip(block_shape, pads, strict=True))


def compiler_params(params: Any, backend: str | None = None) -> Any:
    """`compiler_params=dict(...)` and `backend=`, for the one backend that they name."""
    if isinstance(params, dict):
        [(backend, params)] = params.items()
        params = {name: value for name, value in params.items() if name != "cost_estimate"}
    elif params is not None or backend is None:
        return params
    name = {"mosaic": "tpu", "mosaic_tpu": "tpu"}.get(str(backend), backend)
    return importlib.import_module(f"jax.experimental.pallas.{name}").CompilerParams(**params or {})


def kernel(launcher: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """`pl.kernel` or `plgpu.kernel`, with the old names of its arguments."""
    options |= dict(zip(("out_shape",), args[1:], strict=False))
    renamed = {"out_shape": "out_type", "scratch_shapes": "scratch_types"}
    return launcher(
        *args[:1], **{renamed.get(name, name): value for name, value in options.items()}
    )


def for_loop(nsteps: int, body: Callable[..., None], init_state: Any) -> Any:
    """JAX's private loop over refs."""
    refs = jax.tree.map(jax.new_ref, init_state)
    lax.fori_loop(0, nsteps, lambda i, _: body(i, refs), None)
    return jax.tree.map(lambda ref: ref[...], refs)


def overhanging(start: int, size: int | None = None) -> jax.Array:
    """A `pl.ds` that may run past the end of its ref, where a mask hides that."""
    return lax.iota("int32", start) if size is None else lax.iota("int32", size) + start
