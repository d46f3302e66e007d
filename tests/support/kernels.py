"""Small files for tests to start from."""

import textwrap

HEADER = """\
import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
"""
RUN = """
def run{suffix}(*arrays):
    out = jax.ShapeDtypeStruct({out})
    return pl.pallas_call(kernel{suffix}, out)(*arrays)
"""


def kernel(body, out="arrays[0].shape, arrays[0].dtype", suffix="", header=HEADER):
    """A file whose `run` launches `body`, which has `x_ref`, perhaps `y_ref`, and `o_ref`."""
    refs = "x_ref, y_ref, o_ref" if "y_ref" in body else "x_ref, o_ref"
    lines = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return f"{header}\n\ndef kernel{suffix}({refs}):\n{lines}\n\n" + RUN.format(**locals())


SOUND = kernel("o_ref[...] = 2 * x_ref[...]")
# The quickest fault to verify that only a compiler shows.
IOTA = kernel("o_ref[...] = x_ref[...] + lax.broadcasted_iota(jnp.float32, x_ref.shape, 1)")
IOTA_MENDED = IOTA.replace(
    "jnp.float32, x_ref.shape, 1)", "jnp.int32, x_ref.shape, 1).astype(jnp.float32)"
)
SORT = kernel("o_ref[...] = jnp.sort(x_ref[...])")
# Faults that need no driver.
LOAD = kernel("o_ref[...] = pl.load(x_ref, (slice(None),))")
LOAD_MENDED = kernel("o_ref[...] = x_ref[:]")
RENAMED = "from jax.experimental.pallas import tpu as pltpu\n\nparams = pltpu.TPUCompilerParams()\n"
RENAMED_MENDED = RENAMED.replace("TPUCompiler", "Compiler")

CALL = "run(float32[8,128])"
ENTRY = f"--entry=k.py:{CALL}"
AS_SCRIPT = "\n\nif __name__ == '__main__':\n    run(jnp.ones((8, 128)))\n"
