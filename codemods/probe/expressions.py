"""Compares an edited expression with the original, also for callers that no driver showed."""

import ast
import functools
import itertools
import math
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from . import agreement, callers, values
from .callers import Function
from .internals import fragments, interpreters, jaxprs
from .protocol import OPERAND, Check, Comparison
from .taps import Sample, Slot

_MOST_ELEMENTS = 1 << 22

# By the two traces: a repository often needs the same edit in many places.
_compared: dict[tuple[str, str, int], Comparison] = {}


def compare(check: Check, samples: Sequence[Sample]) -> Comparison:
    results = []
    for sample in (*samples, *callers.with_long_shapes(samples)):
        old, new = (_function(code, check, sample) for code in (check.before, check.after))
        if sample.slots and sample.slots[0].kind == "fragment":
            new = functools.partial(_on_fragment, check, sample)
        seen = _compare(old, new, sample.slots, check.ulps)
        others = callers.others(old, sample.slots, check) if seen.agreement != "none" else ()
        results.append(seen)
        for slots in others:
            if results[-1].agreement == "differs":
                break
            # The size of an error means something only for the operands that the user has.
            results.append(_compare(old, new, slots, check.ulps, check.assumed)._replace(largest=0))
        if results[-1].agreement == "differs":
            return results[-1]
    compared = [result for result in results if result.agreement != "none"]
    return agreement.weakest(compared or results)._replace(cases=len(compared))


def _define(code: str, check: Check, sample: Sample) -> Callable[..., Any]:
    parameters = ", ".join(map(OPERAND.format, range(len(check.operands))))
    try:
        ast.parse(f"({code}\n)", mode="eval")
        body = f" return ({code}\n)"
    except SyntaxError:  # A statement.
        body = textwrap.indent(code, " ")
    names = dict(sample.names)
    exec(f"def expression({parameters}):\n{body}", names)
    return names["expression"]  # type: ignore[no-any-return]


def _function(code: str, check: Check, sample: Sample) -> Function:
    """The code as a function from arrays to its results and the final contents of its refs."""
    expression, is_ref = _define(code, check, sample), [s.kind == "ref" for s in sample.slots]

    def function(*arrays: Any) -> list[Any]:
        held = [jax.new_ref(x) if ref else x for x, ref in zip(arrays, is_ref, strict=True)]
        results = jax.tree.leaves(expression(*sample.operands(held)))
        return [*results, *(x[...] for x in itertools.compress(held, is_ref))]

    return function


def _on_fragment(check: Check, sample: Sample, array: jax.Array) -> list[Any]:
    expression = _define(check.after, check, sample)
    return [fragments.replayed(lambda x: expression(*sample.operands([x])), array)]


def _compare(
    old: Function, new: Function, slots: Sequence[Slot], ulps: int, may_assert: bool = False
) -> Comparison:
    operands = " and ".join(f"{s.dtype}[{','.join(map(str, s.shape))}]" for s in slots)
    caller = f"for {operands or 'these arguments'}"
    try:
        before = callers.trace(old, slots)
    except Exception as error:
        return Comparison("none", f"the original does not run alone ({type(error).__name__})")
    if any(0 in x.shape for x in before.out_avals):
        return Comparison("none", "its result is empty")
    try:
        after = callers.trace(new, slots)
    except Exception as error:
        if may_assert and isinstance(error, AssertionError):
            return Comparison("none")
        reason = str(error).partition("\n")[0]
        return Comparison("differs", f"{caller}, the edit raises {type(error).__name__}: {reason}")
    if [x.weak_type for x in before.out_avals] != [x.weak_type for x in after.out_avals]:
        return Comparison("differs", f"{caller}, the result would promote differently")
    prints = jaxprs.fingerprint(before), jaxprs.fingerprint(after)
    if prints[0] == prints[1]:
        return Comparison("identical")
    if any(math.prod(slot.shape) > _MOST_ELEMENTS for slot in slots):
        return Comparison("none", "its operands are too large")
    if (key := (*prints, ulps)) not in _compared:
        _compared[key] = _on_values(before, after, slots, ulps)
    result = _compared[key]
    is_different = result.agreement == "differs"
    return result._replace(detail=f"{caller}, {result.detail}") if is_different else result


def _on_values(before: Any, after: Any, slots: Sequence[Slot], ulps: int) -> Comparison:
    exact = ulps == 0
    drift = agreement.reordering_error(eqn for eqn, _ in jaxprs.walk({"jaxpr": before}))
    run_old, run_new = (interpreters.runner(trace) for trace in (before, after))
    results = []
    for label, inputs in _input_sets(slots, skip_extremes=not exact and drift > 0):
        try:
            want = run_old(inputs)
        except Exception as error:
            return Comparison("none", f"the original does not run alone ({type(error).__name__})")
        try:
            got = run_new(inputs)
        except Exception as error:
            return Comparison("differs", f"the edit raises {type(error).__name__}")
        if len(want) != len(got):
            return Comparison("differs", f"the edit gives {len(got)} results")
        sizes = run_old(list(map(_magnitude, inputs))) if drift and not exact else want
        for a, b, size in zip(want, got, sizes, strict=True):
            result = agreement.compare(a, b, None if exact else _bound(a, size, ulps, drift))
            if result.agreement == "differs":
                return result._replace(detail=f"on {label}, {result.detail}")
            results.append(result)
    return agreement.weakest(results)


def _magnitude(x: np.ndarray) -> np.ndarray:
    if values.is_float(x.dtype):
        return np.asarray(np.abs(x))
    return np.minimum(np.abs(x.astype(np.int64)), values.limits(x.dtype)[1]).astype(x.dtype)


def _bound(want: np.ndarray, size: np.ndarray, ulps: int, drift: float) -> np.ndarray | None:
    if not values.is_float(want.dtype):
        return None
    rounding = ulps * agreement.epsilon(want.dtype) * np.abs(want.astype(np.float64))
    return np.asarray(rounding + drift * np.abs(size.astype(np.float64)))


def _input_sets(
    slots: Sequence[Slot], skip_extremes: bool
) -> Iterator[tuple[str, list[np.ndarray]]]:
    rng = np.random.default_rng(0)
    every = [values.every_value(slot.dtype) for slot in slots]
    if slots and all(
        v is not None and v.size == math.prod(s.shape) for v, s in zip(every, slots, strict=True)
    ):
        yield "all values", [np.reshape(v, s.shape) for v, s in zip(every, slots, strict=True)]  # type: ignore[arg-type]
    kinds = [k for k in values.EDGES if not (skip_extremes and k in values.ORDER_SENSITIVE)]
    # Alike for all operands; then the first against others of another kind, as data and indices.
    pairs = [(kind, kind) for kind in kinds]
    if len(slots) > 1:
        pairs += [(kinds[1], kinds[2]), (kinds[3], kinds[0]), (kinds[4], kinds[3])]
        is_scalar = any(not slot.shape for slot in slots)
        pairs += [(kinds[0], kinds[3])] * (12 if is_scalar else 1)
    for first, rest in pairs:
        makers = [values.EDGES[first], *[values.EDGES[rest]] * len(slots)]
        label = first if first == rest else f"{first} and {rest}"
        yield label, [make(s.dtype, s.shape, rng) for s, make in zip(slots, makers, strict=False)]
