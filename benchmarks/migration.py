"""Migrates a generated repository, at two sizes and with one and two jobs."""

import json

from tests.support import TOOL, command
from tests.support.kernels import kernel

from . import harness

# Each body and its dtype. `{n}` makes every kernel's trace its own, so that no compile is shared.
_SOUND = ("x_ref[...] * {n} + jnp.tanh(y_ref[...])", "float32")
_BROKEN = [
    ("jnp.dot(x_ref[...], y_ref[...], preferred_element_type=jnp.int32) + {n}", "uint8"),
    ("(x_ref[...] ^ {n}).sum(1, keepdims=True) + y_ref[...]", "uint32"),
    ("(x_ref[...] + y_ref[...]).astype(jnp.int32) * {n}", "int8"),
]
_TEST = """\
import jax.numpy as jnp

from package.kernel{n} import run


def test_shape():
    x = (jnp.arange(128 * 128).reshape(128, 128) % 101).astype("{dtype}")
    assert run(x, x.T).shape == x.shape
"""
_ORDINARY = "".join(
    f"def step{i}(items):\n    return [x + {i} for x in items]\n\n\n" for i in range(40)
)


def repository(kernels):
    """Twenty files for each kernel, and three kernels in ten broken."""
    files = {"package/__init__.py": ""}
    for n in range(kernels):
        body, dtype = _BROKEN[n % 10] if n % 10 < len(_BROKEN) else _SOUND
        out = f"(128, 128), '{dtype if '32' in dtype else 'int32'}'"
        files[f"package/kernel{n}.py"] = kernel(f"o_ref[...] = {body.format(n=n + 2)}", out)
        files[f"tests/test_kernel{n}.py"] = _TEST.format(n=n, dtype=dtype)
    return files | {
        f"package/part{i // 50}/m{i}.py": _ORDINARY for i in range(20 * kernels - len(files))
    }


def migrate(kernels, jobs):
    with harness.scratch() as folder:
        command.write(files := repository(kernels), folder)
        command.commit_all(folder)
        cost = harness.measure(
            [TOOL, "migrate", f"--jobs={jobs}", "--format=json"], folder, memory=True
        )
        summary = json.loads(cost.output)["summary"]
        assert (cost.status, summary["mended"], summary["sound"]) == (
            0,
            0.3 * kernels,
            0.7 * kernels,
        )
    print(
        f"{len(files)} files, {kernels} kernels, {jobs} jobs:",
        f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB",
        flush=True,
    )
    return cost


if __name__ == "__main__":
    small, large, serial = migrate(10, 2), migrate(100, 2), migrate(100, 1)
    print(f"10 times the size: {large.seconds / small.seconds:.1f} times as long,", end=" ")
    print(f"{large.megabytes / small.megabytes:.2f} times the memory")
    print(f"2 jobs: {serial.seconds / large.seconds:.2f} times as fast as 1")
