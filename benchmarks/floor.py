"""The least that a verified fix must do: import JAX, compile both versions, and run each once."""

import contextlib
import runpy
import sys

import jax
import numpy as np

from .compiling import compile_for

if __name__ == "__main__":
    old, new = map(runpy.run_path, sys.argv[1:])
    arrays = old["inputs"]()
    assert np.array_equal(old["run"](*arrays), new["run"](*arrays))
    jax.default_backend = lambda: "tpu"  # The fixtures are interpreted unless they see one.
    with contextlib.suppress(NotImplementedError):
        compile_for("tpu-v5e", old["run"], arrays)
    compile_for("tpu-v5e", new["run"], arrays)
