"""Compares an edited launch with the original, on the driver's operands and on edge values."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from . import agreement, values
from .internals import interpreters, jaxprs
from .internals.launches import Call
from .protocol import Comparison, Span

_STORES = {"swap", "masked_swap", "addupdate", "store"}
_EDGES = ("values near the maximum", "values near the minimum", "rare special values")
# An edit that rounds differently by one unit may pass through arithmetic that magnifies it.
_MAGNIFICATION = 4
_MOST_SPOILED = 8


class Result(NamedTuple):
    comparison: Comparison
    visible: frozenset[int] = frozenset()
    overflow: str = ""


def compare(
    old: Call,
    new: Call,
    operands: list[np.ndarray] | None,
    backend: str,
    watched: Mapping[int, tuple[Span, ...]],
    inexact: Sequence[Span],
    products: Sequence[Span],
) -> Result:
    if old.fingerprint == new.fingerprint:
        return Result(Comparison("identical", "its trace is the same"), frozenset(watched))
    if [jaxprs.array(x) for x in old.inputs] != [jaxprs.array(x) for x in new.inputs]:
        return Result(Comparison("differs", "the kernel is given other operands"))
    if operands is None or 10 * old.interpreted_bytes > interpreters.SLOWEST_RUN:
        return Result(Comparison("none", "its operands are too large, or were never computed"))
    for interpreter in interpreters.interpreters(old, backend):
        with contextlib.suppress(Exception):
            run_old, run_new = interpreter(old), interpreter(new)
            first = run_old(operands), run_new(operands)
            break
    else:
        return Result(Comparison("none", "no interpreter runs it reliably"))

    slack = _slack(old, new, inexact)
    comparisons, runs = [], []
    for label, inputs in _input_sets(operands, old.index_operands):
        try:
            want, got = first if inputs is operands else (run_old(inputs), run_new(inputs))
        except Exception:  # Edge values may send a kernel out of bounds.
            continue
        runs.append((inputs, got))
        for a, b in zip(want, got, strict=True):
            result = agreement.compare(a, b, _bound(a, slack))
            if result.agreement == "differs":
                return Result(result._replace(detail=f"on {label}, {result.detail}"))
            comparisons.append(result)
    # Each try is a compile. Edits past the limit rest on their expressions, or on a later run.
    tried: dict[tuple[int, ...], bool] = {}
    visible = []
    for key, spans in watched.items():
        victims = _victims(new, spans)
        if victims not in tried and len(tried) < _MOST_SPOILED:
            tried[victims] = _is_visible(new, victims, interpreter, runs)
        visible += [key] * tried.get(victims, False)
    overflow = _overflow(old, operands, interpreter) if products else ""
    summary = agreement.weakest(comparisons)._replace(cases=len(runs))
    return Result(summary, frozenset(visible), overflow)


def _input_sets(operands: list[np.ndarray], indices: int) -> Iterator[tuple[str, list[np.ndarray]]]:
    yield "the driver's operands", operands
    rng, largest = np.random.default_rng(0), max((x.size for x in operands), default=0)

    def may_index(position: int, x: np.ndarray) -> bool:
        if position < indices or x.size == 0:
            return True
        is_wide_integer = jnp.issubdtype(x.dtype, jnp.integer) and x.dtype.itemsize > 1
        return is_wide_integer and (x.size < 128 or np.abs(x.astype(np.int64)).max() <= largest)

    for label in _EDGES:
        make = values.EDGES[label]
        yield (
            label,
            [x if may_index(i, x) else make(x.dtype, x.shape, rng) for i, x in enumerate(operands)],
        )


def _inside(call: Call, spans: Sequence[Span]) -> list[jaxprs.Eqn]:
    return [
        eqn
        for eqn, frames in call.equations
        if any(span.holds(frame) for span in spans for frame in frames)
    ]


def _slack(old: Call, new: Call, inexact: Sequence[Span]) -> float:
    """The relative error that the edits may cause. Exact edits cause none."""
    equations = _inside(new, inexact)
    kept = {eqn.primitive for eqn, _ in new.equations}
    emulated = [eqn for eqn, _ in old.equations if eqn.primitive not in kept]
    units = [agreement.epsilon(v.aval.dtype) for eqn in equations for v in eqn.outvars]
    depth = math.sqrt(max(map(agreement.reduction_length, equations + emulated), default=1))
    return max([*units, depth * agreement.epsilon(np.float32)]) if equations else 0.0


def _bound(want: np.ndarray, slack: float) -> np.ndarray | None:
    if not values.is_float(want.dtype):
        return None
    size = np.abs(want.astype(np.complex128 if want.dtype.kind == "c" else np.float64))
    finite = size[np.isfinite(size)]
    scale = float(np.sqrt(np.mean(np.square(finite)))) if finite.size else 0.0
    # Even after an exact edit, XLA may fuse a multiply and an add that it left apart before.
    fusion = min(agreement.epsilon(want.dtype), agreement.epsilon(np.float32))
    rounding = agreement.epsilon(want.dtype) * size if slack else 0.0
    return np.asarray(rounding + _MAGNIFICATION * max(slack, fusion) * (size + scale))


def _victims(call: Call, spans: Sequence[Span]) -> tuple[int, ...]:
    """The equation that gives an edit's result or, for an edit to the launch, every store."""
    if not (inside := _inside(call, spans)):
        return tuple(id(eqn) for eqn, _ in call.equations if eqn.primitive.name in _STORES)
    nested = {id(eqn) for outer in inside for eqn, _ in jaxprs.walk(outer.params)}
    last = (id(eqn) for eqn in reversed(inside) if id(eqn) not in nested and _spoiled(eqn))
    return tuple(itertools.islice(last, 1))


def _is_visible(
    call: Call,
    chosen: Sequence[int],
    interpreter: Callable[[Call], interpreters.Run],
    runs: list[tuple[list[np.ndarray], list[np.ndarray]]],
) -> bool:
    """Whether spoiling some equations changes an output. If not, agreement proves nothing."""
    with contextlib.suppress(Exception):
        run = interpreter(call.substituted(lambda e: _spoiled(e) if id(e) in chosen else None))
        return any(
            agreement.compare(a, b, None).agreement == "differs"
            for inputs, outputs in runs
            for a, b in zip(outputs, run(inputs), strict=True)
        )
    return False


def _spoil(value: jax.Array) -> jax.Array:
    if values.is_float(value.dtype):
        return jnp.where(value == value, 3 - 2 * value, 1).astype(value.dtype)
    return ~value


def _spoiled(eqn: jaxprs.Eqn) -> list[jaxprs.Eqn] | None:
    """Equations that store or give something other than `eqn` does."""
    if eqn.primitive.name in _STORES:
        shape = eqn.outvars[0].aval.shape if eqn.outvars else eqn.invars[1].aval.shape
        dtype = eqn.invars[0].aval.dtype
        for index, atom in enumerate(eqn.invars[1:], 1):
            if (atom.aval.shape, atom.aval.dtype) == (shape, dtype):
                operands = [*eqn.invars[:index], jaxprs.twin(atom), *eqn.invars[index + 1 :]]
                spoil = jaxprs.calling(_spoil, [atom], [operands[index]])
                return [spoil, eqn.replace(invars=operands)]
        return None
    if not eqn.outvars or any(jaxprs.is_ref(v.aval) for v in eqn.outvars):
        return None
    results = list(map(jaxprs.twin, eqn.outvars))
    spoil = jaxprs.calling(lambda *xs: list(map(_spoil, xs)), results, eqn.outvars)
    return [eqn.replace(outvars=results), spoil]


def _overflow(
    call: Call, operands: list[np.ndarray], interpreter: Callable[[Call], interpreters.Run]
) -> str:
    """One integer product that wraps in the original, on the driver's operands."""
    found: list[str] = []

    def note(narrow: np.ndarray, full: np.ndarray) -> np.ndarray:
        narrow, full = np.asarray(narrow), np.asarray(full)
        for index in np.argwhere(narrow != full)[: 0 if found else 1]:
            found.append(f"{full[tuple(index)]} becomes {narrow[tuple(index)]} in {narrow.dtype}")
        return narrow

    def watch(eqn: jaxprs.Eqn) -> list[jaxprs.Eqn] | None:
        if eqn.primitive.name != "dot_general":
            return None
        result = eqn.outvars[0].aval
        if values.is_float(result.dtype) or result.dtype.itemsize >= 4:
            return None

        def product(a: jax.Array, b: jax.Array) -> Any:
            wide = a.astype(jnp.int32), b.astype(jnp.int32)
            full = jax.lax.dot_general(*wide, eqn.params["dimension_numbers"])
            kind = jax.ShapeDtypeStruct(result.shape, result.dtype)
            return jax.pure_callback(note, kind, full.astype(result.dtype), full)

        return [jaxprs.calling(product, eqn.invars, eqn.outvars)]

    if any(watch(eqn) for eqn, _ in call.equations):
        with contextlib.suppress(Exception):
            interpreter(call.substituted(watch))(operands)
    return found[0] if found else ""
