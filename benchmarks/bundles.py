"""The TPU compiler's schedule length for each rewrite, beside the nearest native operation."""

import functools
import operator
import os
import re
import shutil
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from pallas_fix.rules.helpers import products, widening

from .compiling import compile_for

CHIPS = "tpu-v5e", "tpu-v6e", "tpu-7x"


def dot(helper):
    return functools.partial(helper, jnp.dot, preferred_element_type=jnp.int32)


def row(helper, op):
    return lambda x, y: helper(op, x, axis=1, keepdims=True)


def native(op, *args, **options):
    return op(*args, **options)


# Each group begins with its native operation. Operands are 256 by 512 and 512 by 256.
GROUPS = [
    [
        ("int8 product", "int8", dot(native)),
        (
            "bfloat16 product",
            "bfloat16",
            lambda x, y: jnp.dot(x, y, preferred_element_type="float32"),
        ),
        ("uint8, `zero-point`", "uint8", dot(products._op_zero_point)),
        ("uint8, `bf16-chunks`", "uint8", dot(products._op_bf16_chunks)),
        ("uint8, `int8-wrap`", "uint8", functools.partial(products._op_wrapping, jnp.dot)),
        (
            "uint8 by int8, `zero-point`",
            "uint8",
            lambda x, y: dot(products._op_zero_point)(x, y.astype("int8")),
        ),
        ("uint16, `limbs`", "uint16", dot(products._op_in_limbs)),
        ("int32, `limbs`", "int32", dot(products._op_in_limbs)),
    ],
    [
        ("int32 sum", "int32", row(native, jnp.sum)),
        ("uint32 sum, `widen`", "uint32", row(widening._op_signed, jnp.sum)),
    ],
    [
        ("int32 max", "int32", row(native, jnp.max)),
        ("uint32 max, `widen`", "uint32", row(widening._op_unsigned, jnp.max)),
        ("int8 max, `widen` to int32", "int8", row(widening._op_widened, jnp.max)),
        ("int8 max, `widen` to float32", "int8", row(widening._op_as_float32, jnp.max)),
    ],
    [
        ("int32 `x + x * 3`", "int32", lambda x, y: x + x * 3),
        (
            "int8 `x + x * 3`, `widen`",
            "int8",
            lambda x, y: widening._in_32_bits(
                operator.add, x, widening._in_32_bits(operator.mul, x, 3)
            ),
        ),
    ],
]


def bundles(function, dtype, chip, dumps):
    def kernel(x_ref, y_ref, o_ref):
        o_ref[...] = function(x_ref[...], y_ref[...])

    arrays = [jax.ShapeDtypeStruct(shape, dtype) for shape in ((256, 512), (512, 256))]
    shutil.rmtree(dumps, ignore_errors=True)
    dumps.mkdir()
    compile_for(
        chip, pl.pallas_call(kernel, jax.eval_shape(function, *arrays), name="measured"), arrays
    )
    [dump] = dumps.glob("*measured*schedule-analysis_final_bundles.txt")
    return int(re.search(r"total scheduled bundles\D*(\d+)", dump.read_text())[1])


def main():
    with tempfile.TemporaryDirectory() as folder:
        dumps = Path(folder, "dumps")
        os.environ["LIBTPU_INIT_ARGS"] = f"--xla_jf_dump_to={dumps} --xla_jf_dump_llo_text=true"
        print(f"| JAX {jax.__version__} | {' | '.join(CHIPS)} |")
        for group in GROUPS:
            counts = [[bundles(f, dtype, chip, dumps) for chip in CHIPS] for _, dtype, f in group]
            for (name, *_), own in zip(group, counts, strict=True):
                cells = (f"{n} ({n / base:.2f})" for n, base in zip(own, counts[0], strict=True))
                print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
