"""Sound kernels, one for each backend, on which `doctor` tries the compilers."""

from typing import Any

import jax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jax.experimental.pallas import triton as pltriton


def double(x_ref: Any, o_ref: Any) -> None:
    o_ref[...] = 2 * x_ref[...]


def tpu(x: jax.Array) -> Any:
    return pl.pallas_call(double, out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype))(x)


def triton(x: jax.Array) -> Any:
    out = jax.ShapeDtypeStruct(x.shape, x.dtype)
    return pl.pallas_call(double, out_shape=out, compiler_params=pltriton.CompilerParams())(x)


def mosaic_gpu(x: jax.Array) -> Any:
    return plgpu.kernel(double, out_type=jax.ShapeDtypeStruct(x.shape, x.dtype))(x)
