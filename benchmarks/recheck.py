"""Checks the sweep's edits with none of the tool's verifier, and prints those that hold.

python -m benchmarks.recheck TARGET ORIGINALS EDITED op3:int8 ...
"""

import runpy
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl

from .compiling import compile_for


def interpreted(module, dtype):
    run = module[f"run_{dtype}"]
    run.__globals__["launch"] = lambda kernel, out, *arrays: pl.pallas_call(
        kernel, out, interpret=True
    )(*arrays)
    return jax.jit(
        lambda *arrays: run(*arrays), compiler_options={"xla_allow_excess_precision": False}
    )


def operands(module, dtype):
    for seed in (1, 2):
        yield module["inputs"](dtype, seed)
    x, y, i, n = module["inputs"](dtype, 3)
    if jnp.issubdtype(x.dtype, jnp.floating):
        x.flat[::97], y.flat[::89], x.flat[5::101] = np.nan, np.inf, -0.0
        yield x, y, i, n + 99
    elif dtype != "bool":
        yield x % 5, y % 9, i, n - 9
        yield np.iinfo(x.dtype).max - x % 3, np.iinfo(x.dtype).min + y % 3, i, n


def agree(want, got):
    if want.dtype != got.dtype or not jnp.issubdtype(want.dtype, jnp.floating):
        return want.dtype == got.dtype and np.array_equal(want, got)
    slack = 16 * float(jnp.finfo(want.dtype).eps)  # Enough for 128 terms in another order.
    want, got = np.float64(want), np.float64(got)
    scale = np.median(np.abs(want[np.isfinite(want)])) if np.isfinite(want).any() else 0
    return np.allclose(got, want, rtol=slack, atol=slack * scale, equal_nan=True)


def main(target, originals, edited, *names):
    for name in names:
        stem, dtype = name.split(":")
        old, new = (
            runpy.run_path(str(Path(folder, f"{stem}.py"))) for folder in (originals, edited)
        )
        try:
            compile_for(target, new[f"run_{dtype}"], new["inputs"](dtype))
            want, got = interpreted(old, dtype), interpreted(new, dtype)
            holds = all(
                agree(np.asarray(want(*x)), np.asarray(got(*x))) for x in operands(old, dtype)
            )
        except Exception as error:
            holds = print(name, error, file=sys.stderr)
        if holds:
            print(name, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
