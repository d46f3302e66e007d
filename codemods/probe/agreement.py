"""Decides whether two results agree. `docs/verification.md` derives the bounds."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from . import values
from .internals import jaxprs
from .protocol import Comparison

_ORDER = ("none", "identical", "exact", "close", "differs")
_REDUCTIONS = {"reduce_sum", "reduce_prod", "cumsum", "cumprod", "cumlogsumexp"}
_PRODUCTS = {"dot_general", "conv_general_dilated"}


def epsilon(dtype: Any) -> float:
    return float(jnp.finfo(dtype).eps) if values.is_float(dtype) else 0.0


def reduction_length(eqn: jaxprs.Eqn) -> int:
    """How many terms go into one element of an equation's result."""
    name, params = eqn.primitive.name, eqn.params
    if name not in _REDUCTIONS | _PRODUCTS:
        return 1
    shape = eqn.invars[0].aval.shape
    if name == "conv_general_dilated":
        window = eqn.invars[1].aval.shape
        return int(math.prod(window) // window[params["dimension_numbers"].rhs_spec[0]])
    if name == "dot_general":
        return int(math.prod(shape[axis] for axis in params["dimension_numbers"][0][0]))
    return int(math.prod(shape[axis] for axis in params.get("axes") or [params.get("axis", 0)]))


def reordering_error(equations: Iterable[jaxprs.Eqn]) -> float:
    """How far reordered float sums may drift, relative to the sum of their terms' magnitudes."""
    worst = 0.0
    for eqn in equations:
        if (length := reduction_length(eqn)) > 1:
            unit = epsilon(eqn.outvars[0].aval.dtype)
            if eqn.primitive.name in _PRODUCTS:  # These accumulate in float32 at least.
                unit = min(unit, epsilon(np.float32))
            steps = math.log2(length) if eqn.primitive.name == "cumsum" else math.sqrt(length)
            worst = max(worst, steps * unit)
    return worst


def compare(want: np.ndarray, got: np.ndarray, bound: np.ndarray | float | None) -> Comparison:
    """Bit for bit if `bound` is None or the values are integers. All NaNs count as one."""
    if (want.dtype, want.shape) != (got.dtype, got.shape):
        types = [f"{x.dtype}{list(x.shape)}" for x in (want, got)]
        return Comparison("differs", f"the original gives {types[0]}, the edit {types[1]}")
    if not values.is_float(want.dtype):
        return _verdict(want, got, want != got)
    wide = np.result_type(np.complex64 if want.dtype.kind == "c" else np.float32, np.float64)
    a, b = want.astype(wide), got.astype(wide)
    same = (a == b) | (np.isnan(a) & np.isnan(b))
    same_bits = same & ((np.signbit(a.real) == np.signbit(b.real)) | (a != 0))
    if bound is None or same_bits.all():
        return _verdict(want, got, ~same_bits)
    finite = np.isfinite(a) & np.isfinite(b)
    error = np.where(finite, np.abs(a - b), 0.0)
    # Devices flush subnormal numbers to zero, so nothing finer can be promised.
    allowed = np.nan_to_num(bound, nan=np.inf) + float(jnp.finfo(want.dtype).tiny)
    if (wrong := ~same & (~finite | (error > allowed))).any():
        return _verdict(want, got, wrong)
    return Comparison("close", "", float((error / allowed).max()), float(error.max()), 1)


def _verdict(want: np.ndarray, got: np.ndarray, wrong: np.ndarray) -> Comparison:
    if not wrong.any():
        return Comparison("exact", cases=1)
    index = tuple(map(int, np.argwhere(wrong)[0]))
    place = f"at {list(index)} " if index else ""
    count = f" ({int(wrong.sum())} of {wrong.size} values differ)"
    return Comparison(
        "differs", f"{place}the original gives {want[index]}, the edit {got[index]}{count}"
    )


def weakest(comparisons: Sequence[Comparison]) -> Comparison:
    """What several comparisons show together."""
    if not comparisons:
        return Comparison("none")
    worst = max(comparisons, key=lambda c: _ORDER.index(c.agreement))
    return worst._replace(
        error=max(c.error for c in comparisons),
        largest=max(c.largest for c in comparisons),
        cases=sum(c.cases for c in comparisons),
    )
