"""Operand values that find bugs. Random ones miss those at the edges."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

Shape = tuple[int, ...]
Kind = Callable[[np.dtype[Any], Shape, np.random.Generator], np.ndarray]


def is_float(dtype: Any) -> bool:
    return bool(jnp.issubdtype(dtype, jnp.inexact))


def limits(dtype: np.dtype[Any]) -> tuple[int, int]:
    return (0, 1) if dtype == np.bool_ else (int(jnp.iinfo(dtype).min), int(jnp.iinfo(dtype).max))


def _integers(
    dtype: np.dtype[Any], shape: Shape, rng: np.random.Generator, low: int, high: int
) -> np.ndarray:
    least, most = limits(dtype)
    wide = np.uint64 if least == 0 else np.int64
    low, high = max(low, least), min(high, most)
    return np.asarray(rng.integers(low, high, shape, wide, endpoint=True)).astype(dtype)


def typical(dtype: np.dtype[Any], shape: Shape, rng: np.random.Generator) -> np.ndarray:
    if is_float(dtype):
        return np.asarray(rng.normal(0, 1, shape)).astype(dtype)
    least, most = limits(dtype)
    # Wider integers are often indices or lengths, which huge values would send astray.
    return _integers(dtype, shape, rng, *((least, most) if most < 1 << 16 else (0, 100)))


def anywhere(dtype: np.dtype[Any], shape: Shape, rng: np.random.Generator) -> np.ndarray:
    if is_float(dtype):
        return np.asarray(rng.normal(0, 1, shape) * 2.0 ** rng.integers(-3, 7, shape)).astype(dtype)
    return _integers(dtype, shape, rng, *limits(dtype))


def highest(dtype: np.dtype[Any], shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """All near the maximum, so that sums overflow and neighbours nearly tie."""
    if is_float(dtype):
        return np.asarray(1 + float(jnp.finfo(dtype).eps) * rng.integers(0, 4, shape)).astype(dtype)
    return _integers(dtype, shape, rng, limits(dtype)[1] - 3, limits(dtype)[1])


def lowest(dtype: np.dtype[Any], shape: Shape, rng: np.random.Generator) -> np.ndarray:
    if is_float(dtype):
        return np.asarray(-highest(dtype, shape, rng))
    return _integers(dtype, shape, rng, limits(dtype)[0], limits(dtype)[0] + 3)


def small(dtype: np.dtype[Any], shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """Around zero: ties, halves, zero divisors, shift counts, and indices in and out of range."""
    if is_float(dtype):
        return np.asarray(rng.integers(-8, 9, shape) / 2).astype(dtype)
    return _integers(dtype, shape, rng, -9, 40 if rng.integers(2) or np.prod(shape) > 1 else 7)


def _sprinkled(
    dtype: np.dtype[Any], shape: Shape, rng: np.random.Generator, choices: list[Any], share: float
) -> np.ndarray:
    chosen = np.array(choices, np.float64 if is_float(dtype) else dtype).astype(dtype)
    special = chosen[rng.integers(0, len(choices), shape)]
    return np.where(rng.random(shape) < share, special, anywhere(dtype, shape, rng)).astype(dtype)


def rare_specials(dtype: np.dtype[Any], shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """A few NaNs and infinities: few enough to show one that spreads."""
    if not is_float(dtype):
        return extremes(dtype, shape, rng)
    share = max(0.002, 3 / max(int(np.prod(shape)), 6))
    return _sprinkled(dtype, shape, rng, [np.nan, np.inf, -np.inf, -0.0], share)


def extremes(dtype: np.dtype[Any], shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """Mostly special values, so that every pair of them meets."""
    if is_float(dtype):
        most = float(jnp.finfo(dtype).max)
        return _sprinkled(dtype, shape, rng, [np.nan, np.inf, -np.inf, 0, -0.0, most, -most], 0.8)
    least, most = limits(dtype)
    return _sprinkled(dtype, shape, rng, [least, most, 0, 1, max(least, -1), most // 2 + 1], 0.8)


def zeros(dtype: np.dtype[Any], shape: Shape, rng: np.random.Generator) -> np.ndarray:
    return np.zeros(shape, dtype)


EDGES: dict[str, Kind] = {
    "random values": anywhere,
    "values near the maximum": highest,
    "values near the minimum": lowest,
    "small values": small,
    "rare special values": rare_specials,
    "extreme values": extremes,
    "zeros": zeros,
}
# When a rewrite reorders float arithmetic, whether these overflow depends on the order.
ORDER_SENSITIVE = {"extreme values"}


def every_value(dtype: np.dtype[Any]) -> np.ndarray | None:
    """All values of an integer dtype of at most 8 bits."""
    if is_float(dtype) or dtype.itemsize > 1:
        return None
    least, most = limits(dtype)
    return np.arange(least, most + 1).astype(dtype)
