"""Runs edits on a Hopper GPU, and compares them with their originals on the CPU.

    python -m benchmarks.on_device [FOLDER]

It runs each mended GPU fixture, and the GPU edits that `benchmarks.sweep --keep FOLDER` kept.
"""

import collections
import json
import multiprocessing
import os
import runpy
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from tests.support import fixtures, interpreting

from . import recheck, sweep

# What the originals that no interpreter runs are meant to compute.
_MEANT = {
    "inline-mgpu-dtype/lane": lambda x: (x * x).astype(np.float32) + np.float32(0.001),
    "inline-mgpu-dtype/warpgroup": lambda x: (x + x).astype(np.float16),
    "inline-mgpu-types/plain_struct": lambda x: x * x + np.float32(0.001),
    "masked-overhang/row": lambda x: np.pad(x, (0, 28)),
    "old-arguments/backend": lambda x: 2 * x,
    "old-arguments/kernel_keywords": lambda x: 2 * x,
    "old-arguments/params_dict": lambda x: 2 * x,
    "old-arguments/load_index": lambda x: x[:128],
    "ref-view/alias": lambda x: (x - 1) * 4,
    "ref-view/store": lambda x: (x + 1).view(np.int32) >> 23,
    "ref-view/view": lambda x: (x & 0x3FFFFFFF).view(np.float32) * 2,
    "removed-api/atomic": lambda x, y: x + y,
    "removed-api/for_loop": lambda x: x.sum(0, np.int32),
    "removed-api/masked": lambda x: 2 * np.pad(x, (0, 28), constant_values=-1),
    "store-dtype/atomic": lambda x, y: x + y.astype(np.float32),
}


def outcome(run, cases, agree):
    """What `run` gives on the GPU, for pairs of operands and the result that they should give."""
    try:
        pairs = [(want, np.asarray(run(*map(jnp.asarray, arrays)))) for arrays, want in cases]
    except Exception as error:
        return f"refused ({type(error).__name__})"
    if all(np.array_equal(want, got, equal_nan=True) for want, got in pairs):
        return "equal"
    return "close" if all(agree(want, got) for want, got in pairs) else "WRONG"


def run_fixture(fixture):
    arrays = runpy.run_path(str(fixture.after))["inputs"]()
    if str(fixture) in _MEANT:
        want = _MEANT[str(fixture)](*arrays)
    else:
        with jax.default_device(jax.devices("cpu")[0]):
            want = interpreting.result(interpreting.load(fixture.path.read_text()), arrays)
    before, after = (
        outcome(
            lambda *operands, path=path: runpy.run_path(str(path))["run"](*operands),
            [(arrays, want)],
            interpreting.agree,
        )
        for path in (fixture.path, fixture.after)
    )
    print(f"{fixture}: the original: {before}; mended: {after}", flush=True)
    return after


def run_pair(path, dtype):
    column, operation = path.parent.name, sweep.OPERATIONS[int(path.stem.removeprefix("op"))]
    old = interpreting.load(sweep.source(operation, column))
    original = recheck.interpreted(old, dtype)
    with jax.default_device(jax.devices("cpu")[0]):
        cases = [(x, np.asarray(original(*x))) for x in recheck.operands(old, dtype)]
    result = outcome(jax.jit(runpy.run_path(str(path))[f"run_{dtype}"]), cases, recheck.agree)
    print(f"{column}: {operation} on {dtype}: {result}", flush=True)
    return result


def mended_pairs(folder):
    for kernel in json.loads((folder / "outcome.json").read_text())["kernels"]:
        if kernel["status"] == "mended":
            yield folder / kernel["place"]["path"], kernel["name"].removeprefix("kernel_")


def use_gpu():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Several processes share it.
    jax.config.update("jax_platforms", "cuda,cpu")


def main(kept=None):
    use_gpu()
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}")
    mended = [f for f in fixtures.applicable("mended") if f.options["targets"] == ["h100"]]
    with multiprocessing.get_context("spawn").Pool(8, use_gpu) as pool:
        results = {"Fixtures": pool.map(run_fixture, mended)}
        for column in ("Mosaic GPU", "Triton") if kept else ():
            results[column] = pool.starmap(run_pair, mended_pairs(Path(kept, column)))
    for group, words in results.items():
        print(group, dict(collections.Counter(words)))
    return any("WRONG" in words for words in results.values())


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
