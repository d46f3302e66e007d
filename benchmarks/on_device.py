"""Runs each mended GPU fixture on a real GPU, against its original. It needs such a GPU."""

import runpy

import jax
import jax.numpy as jnp
import numpy as np

from tests.support import fixtures, interpreting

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


def on_gpu(path, arrays, want):
    try:
        got = np.asarray(runpy.run_path(str(path))["run"](*map(jnp.asarray, arrays)))
    except Exception as error:
        return f"refused ({type(error).__name__})"
    if want.tobytes() == got.tobytes():
        return "the same bits"
    return "close" if interpreting.agree(want, got) else f"WRONG in {np.mean(want != got):.0%}"


def main():
    jax.config.update("jax_platforms", "cuda,cpu")
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}")
    for fixture in fixtures.applicable("mended"):
        if fixture.options["targets"] == ["h100"]:
            arrays = runpy.run_path(str(fixture.after))["inputs"]()
            if str(fixture) in _MEANT:
                want = _MEANT[str(fixture)](*arrays)
            else:
                with jax.default_device(jax.devices("cpu")[0]):
                    want = interpreting.result(interpreting.load(fixture.path.read_text()), arrays)
            before, after = (on_gpu(p, arrays, want) for p in (fixture.path, fixture.after))
            print(f"{fixture}: the original: {before}; mended: {after}", flush=True)


if __name__ == "__main__":
    main()
