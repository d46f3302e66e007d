"""Mends one kernel for each common operation and dtype, and checks every edit apart from the tool.

    python -m benchmarks.sweep [--columns tpu-v5e ...] [--ops add ...] [--write]

`--write` rewrites `docs/operations.md`.
"""

import argparse
import collections
import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT, command

from . import harness

DTYPES = ("bfloat16", "float32", "int8", "uint8", "int16", "int32", "uint32", "bool")
COLUMNS = {"tpu-v5e": "tpu-v5e", "tpu-v6e": "tpu-v6e", "Mosaic GPU": "h100", "Triton": "h100"}
# `x` and `y` are the operands; `i` holds positions along the last axis, and `n` is one position.
OPERATIONS = [
    *("x + y", "x - y", "x * y", "x / y", "x // y", "x % y", "-x", "abs(x)", "x ** 2", "x ** -2"),
    *("x & y", "x ^ y", "~x", "x << y", "x >> y", "x == y", "x < y"),
    *("jnp.maximum(x, y)", "jnp.minimum(x, y)", "jnp.clip(x, 1, 9)", "jnp.where(x > y, x, y)"),
    *(f"jnp.{name}(x)" for name in ("sign", "exp", "expm1", "log", "log1p", "sqrt", "tanh", "sin")),
    *(f"jnp.{name}(x)" for name in ("floor", "ceil", "round", "isfinite", "isnan")),
    *("lax.rsqrt(x)", "jnp.arctan2(x, y)", "lax.population_count(x)", "lax.clz(x)"),
    *("x.astype(jnp.float32)", "x.astype(jnp.bfloat16)", "x.astype(jnp.int8)"),
    *(f"jnp.{name}(x, axis=-1, keepdims=True)" for name in ("sum", "max", "min", "prod", "mean")),
    *(f"jnp.{name}(x, axis=-1, keepdims=True)" for name in ("any", "all", "argmax", "argmin")),
    *("jnp.cumsum(x, axis=-1)", "lax.cummax(x, axis=x.ndim - 1)", "lax.top_k(x, 4)[0]"),
    *("x[16:]", "x[::2]", "jnp.flip(x, -1)", "jnp.roll(x, 1, -1)", "jnp.sort(x)"),
    *("x.at[3].set(1)", "x.at[16:].add(y[16:])"),
    *("lax.dynamic_slice_in_dim(x, n, 8)", "jnp.take_along_axis(x, i, -1)"),
    *("x.T", "x.reshape(16, -1)", "jnp.concatenate([x, y])", "jnp.tril(x)"),
    *("lax.broadcasted_iota(x.dtype, x.shape, 0)", "x @ y.T"),
]  # fmt: skip
_HEADER = """\
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jax.experimental.pallas import triton as pltriton


def launch(kernel, out, *inputs):
    return {launcher}(*inputs)


def inputs(dtype, seed=0):
    rng = np.random.default_rng(seed)
    size = 2, *{shape}
    data = rng.normal(0, 2, size) if "float" in dtype else rng.integers(-2**31, 2**31, size)
    x, y = ((data & 1).astype({bools}) if dtype == "bool" else data.astype(dtype))
    return x, y, rng.integers(0, x.shape[-1], x.shape, np.int32), np.array([5], np.int32)
"""
_KERNEL = """

def kernel_{dtype}(x_ref, y_ref, i_ref, n_ref, o_ref):
{loads}    result = {operation}
    o_ref[...] = {stored}


def run_{dtype}(*arrays):
    return launch(kernel_{dtype}, jax.ShapeDtypeStruct({shape}, "{result}"), *arrays)
"""
_OPENING = """\
# Operations by target and dtype

What happens to one operation in a kernel, on JAX {jax}. **Bold** dtypes are refused and mended,
~~struck~~ ones are refused and left, and *all* or the *rest* are accepted as they are. A dtype that
JAX does not define the operation for is left out. Operands are 32 by 128 on a TPU, 32 by 32 on
Triton, and 512 long on Mosaic GPU (Warpgroup semantics). The GPU is an H100.

`python -m benchmarks.sweep --write` makes this page. It compiles each edit again and compares it
with the original, without the tool's verifier; an edit that fails this is counted as wrong.

| Target | Pairs | Accepted | Mended | Left | Wrong | Mended, of those refused |
|---|--:|--:|--:|--:|--:|--:|"""
_LAUNCHERS = {
    "Mosaic GPU": "plgpu.kernel(kernel, out_type=out)",
    "Triton": "pl.pallas_call(kernel, out_shape=out, compiler_params=pltriton.CompilerParams())",
}


def source(operation, column):
    """A file with a kernel for each dtype that JAX defines the operation for."""
    import jax
    import jax.numpy as jnp

    # Mosaic GPU keeps no booleans in memory, and takes plain loads of one axis only.
    is_mosaic = column == "Mosaic GPU"
    shape = {"Mosaic GPU": (512,), "Triton": (32, 32)}.get(column, (32, 128))
    launcher = _LAUNCHERS.get(column, "pl.pallas_call(kernel, out_shape=out)")
    text = _HEADER.format(launcher=launcher, shape=shape, bools="np.int32" if is_mosaic else "bool")
    function = eval(f"lambda x, y, i, n: {operation}", {"jnp": jnp, "lax": jax.lax})
    used, dtypes = compile(operation, "", "eval").co_names, []
    for dtype in DTYPES:
        x, i = (jax.ShapeDtypeStruct(shape, kind) for kind in (dtype, "int32"))
        try:
            out = jax.eval_shape(function, x, x, i, jax.ShapeDtypeStruct((), "int32"))
        except Exception:
            continue
        as_bool = " != 0" * (is_mosaic and dtype == "bool")
        loads = {
            "x": f"x_ref[...]{as_bool}",
            "y": f"y_ref[...]{as_bool}",
            "i": "i_ref[...]",
            "n": "n_ref[0]",
        }
        stored, result, out_shape, spelled = "result", out.dtype.name, out.shape, operation
        if is_mosaic and result == "bool":
            stored, result = "jnp.where(result, 1, 0)", "int32"
        if is_mosaic and "keepdims" in operation:
            spelled = operation.replace(", axis=-1, keepdims=True", "")
            stored, out_shape = f"jnp.broadcast_to({stored}, o_ref.shape)", shape
        lines = "".join(f"    {name} = {load}\n" for name, load in loads.items() if name in used)
        text += _KERNEL.format(
            dtype=dtype,
            loads=lines,
            operation=spelled,
            stored=stored,
            shape=out_shape,
            result=result,
        )
        dtypes.append(dtype)
    return (
        text
        + f"\n\ndef run():\n    return [globals()[f'run_{{d}}'](*inputs(d)) for d in {dtypes}]\n"
    )


def sweep(column, operations, keep):
    """Each pair's result: accepted, mended, left or wrong."""
    with harness.scratch() as folder:
        for number, operation in enumerate(operations):
            (folder / f"op{number}.py").write_text(source(operation, column))
        originals = shutil.copytree(folder, folder.with_name("originals"))
        entries = [f"--entry=op{number}.py:run()" for number in range(len(operations))]
        outcome = command.report(
            "fix", "--target", COLUMNS[column], "--timeout", "60", *entries, cwd=folder
        )
        words = {"sound": "accepted", "mended": "mended"}
        results = {
            (int(k["place"]["path"][2:-3]), k["name"].removeprefix("kernel_")): words.get(
                k["status"], "left"
            )
            for k in outcome["kernels"]
            if k["name"].startswith("kernel_")
        }
        mended = [
            f"op{number}:{dtype}" for (number, dtype), word in results.items() if word == "mended"
        ]
        checker = [
            sys.executable,
            "-m",
            "benchmarks.recheck",
            COLUMNS[column],
            originals,
            folder,
        ]
        passed = subprocess.run(
            [*checker, *mended], stdout=subprocess.PIPE, text=True
        ).stdout.split()
        for name in set(mended) - set(passed):
            results[int(name[2:].partition(":")[0]), name.partition(":")[2]] = "wrong"
        if keep:
            shutil.copytree(folder, keep / column, dirs_exist_ok=True)
            (keep / column / "outcome.json").write_text(json.dumps(outcome, indent=1))
        for problem in outcome["problems"]:
            print(problem["message"], file=sys.stderr)
    return {
        (operations[number], dtype): word for (number, dtype), word in results.items()
    }, outcome["jax"]


def page(results, jax):
    short = {
        d: d.replace("bfloat", "bf").replace("float", "f").replace("uint", "u").replace("int", "i")
        for d in DTYPES
    }
    lines = [_OPENING.format(jax=jax)]
    for column, pairs in results.items():
        count = collections.Counter(pairs.values())
        counts = " | ".join(str(count[word]) for word in ("accepted", "mended", "left", "wrong"))
        share = count["mended"] / max(len(pairs) - count["accepted"], 1)
        lines.append(f"| {column} | {len(pairs)} | {counts} | {share:.0%} |")
    lines += ["", f"| Operation | {' | '.join(results)} |", "|---" * (len(results) + 1) + "|"]
    for operation in dict.fromkeys(
        operation for pairs in results.values() for operation, _ in pairs
    ):
        cells = []
        for pairs in results.values():
            words = {d: pairs[operation, d] for d in DTYPES if (operation, d) in pairs}
            parts = []
            for word, mark in (("mended", "**"), ("left", "~~"), ("wrong", "`")):
                if names := [short[d] for d in words if words[d] == word]:
                    parts.append(
                        f"{mark}{'all' if len(names) == len(words) > 2 else ' '.join(names)}{mark}"
                    )
            parts += [f"*{'rest' if parts else 'all'}*"] * ("accepted" in words.values())
            cells.append(", ".join(parts))
        lines.append(f"| `{operation.replace(', keepdims=True', '')}` | {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--columns", nargs="+", default=list(COLUMNS), choices=COLUMNS)
    parser.add_argument("--ops", nargs="+", help="only operations that hold one of these words")
    parser.add_argument("--keep", type=Path, help="a folder for the mended files and the reports")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    operations = [op for op in OPERATIONS if any(word in op for word in options.ops or [""])]
    results = {}
    for column in options.columns:
        pairs, jax = sweep(column, operations, options.keep)
        results[column] = dict(sorted(pairs.items(), key=lambda item: operations.index(item[0][0])))
        print(column, collections.Counter(pairs.values()), file=sys.stderr)
    print(text := page(results, jax))
    if options.write:
        (ROOT / "docs" / "operations.md").write_text(text)
    return any("wrong" in pairs.values() for pairs in results.values())


if __name__ == "__main__":
    sys.exit(main())
