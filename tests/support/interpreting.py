"""Runs a kernel's file on the CPU, with none of the tool's own machinery."""

import warnings
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

_pallas_call = pl.pallas_call


def interpreted(kernel, out_shape=None, *, out_type=None, scratch_types=(), **options):
    options = {"scratch_shapes": scratch_types, **options, "compiler_params": None}
    return _pallas_call(kernel, out_shape or out_type, **{**options, "interpret": True})


def load(source):
    names = {"__name__": "kernel"}
    exec(compile(source, "kernel.py", "exec"), names)
    return names


def traced(names, arrays, launcher=interpreted):
    """The file's `run`, with every launch going to `launcher`."""
    with (
        mock.patch.object(pl, "pallas_call", launcher),
        mock.patch.object(plgpu, "kernel", launcher),
        warnings.catch_warnings(action="ignore"),
    ):
        return jax.jit(lambda *operands: names["run"](*operands)).trace(*arrays)


def executable(trace):
    compiled = trace.lower().compile({"xla_allow_excess_precision": False})
    return lambda *arrays: np.asarray(compiled(*arrays))


def result(names, arrays):
    """None if the file does not run."""
    try:
        return executable(traced(names, arrays))(*arrays)
    except Exception:
        return None


def agree(want, got):
    """Integers exactly, and floats as closely as a few hundred terms in another order allow."""
    if want.dtype != got.dtype or want.shape != got.shape:
        return False
    if not jnp.issubdtype(want.dtype, jnp.floating):
        return np.array_equal(want, got)
    slack = max(float(jnp.finfo(want.dtype).eps), 2e-6) * 2
    want, got = want.astype(np.float64), got.astype(np.float64)
    finite = np.abs(want[np.isfinite(want)])
    scale = np.median(finite) if finite.size else 0
    return np.allclose(got, want, rtol=slack, atol=slack * scale, equal_nan=True)
