"""Tells whether two versions of a fixture behave alike for many callers, without the tool."""

import contextlib
import re

import jax
import jax.numpy as jnp
import numpy as np

from . import interpreting

_DTYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32"]
_DTYPES += ["bfloat16", "float16", "float32"]


class _Cell:
    """A ref that takes a whole value of any dtype and shape, so that no store hides a caller."""

    def __init__(self, value):
        self.value, self.shape, self.dtype = value, value.shape, value.dtype

    def __getitem__(self, index):
        return self.value[index]

    def __setitem__(self, index, value):
        self.value = value if index is ... else self.value.at[index].set(value)


def _on_cells(kernel, out_shape=None, *, out_type=None, scratch_types=(), **options):
    def launch(*arrays):
        blank = [jnp.zeros(x.shape, x.dtype) for x in (out_shape or out_type, *scratch_types)]
        cells = list(map(_Cell, (*arrays, *blank)))
        kernel(*cells)
        return cells[len(arrays)].value

    return launch


def _callers(arrays):
    types = [(x.shape, x.dtype.name) for x in arrays]
    yield types
    for chosen in {*((i,) for i in range(len(types))), tuple(range(len(types)))}:
        for dtype in _DTYPES:
            yield [(shape, dtype if i in chosen else d) for i, (shape, d) in enumerate(types)]
    for length in sorted({n for shape, _ in types for n in shape if n > 3}):
        for other in (21, 1100):
            yield [(tuple(other if n == length else n for n in shape), d) for shape, d in types]


def _values(shape, dtype, kind, rng):
    if jnp.issubdtype(np.dtype(dtype), jnp.floating):
        x = [rng.normal(0, 9, shape), rng.integers(-9, 9, shape) / 2, rng.normal(0, 1, shape)][kind]
        if kind == 2:
            x.flat[::37], x.flat[1::41], x.flat[2::43] = np.nan, -np.inf, -0.0
        return x.astype(dtype)
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    bounds = [(low, high), (max(low, high - 9), high), (max(low, -40), min(high, 40))][kind]
    return rng.integers(*bounds, shape, endpoint=True).astype(dtype)


def _trace(names, types, launcher):
    with contextlib.suppress(Exception):
        return interpreting.traced(names, [jax.ShapeDtypeStruct(*t) for t in types], launcher)


def _text(trace):
    return re.sub(r"0x\w+", "", str(trace.jaxpr))


def verdict(real, mutant):
    """ "same trace", "same results", "not run", or a caller for which they differ."""
    files, word = [interpreting.load(source) for source in (real, mutant)], "not run"
    for types in _callers(files[0]["inputs"]()):
        for launcher in (_on_cells, interpreting.interpreted):
            if (old := _trace(files[0], types, launcher)) is None:
                continue
            if (new := _trace(files[1], types, launcher)) is None:
                return f"raises for {types}"
            if _text(old) == _text(new):
                word = "same trace" if word == "not run" else word
                break
            try:
                want = interpreting.executable(old)
            except Exception:
                continue
            got, word = interpreting.executable(new), "same results"
            for kind in (0, 1, 2) * 2:
                arrays = [_values(*t, kind, _RNG) for t in types]
                if not interpreting.agree(want(*arrays), got(*arrays)):
                    return f"differs for {types}"
            break
    return word


_RNG = np.random.default_rng(1)
