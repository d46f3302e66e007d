"""Imagines the callers of an expression that no driver showed."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from . import agreement, values
from .internals import jaxprs
from .protocol import Check
from .taps import Sample, Slot

_DTYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32"]
_DTYPES += ["bfloat16", "float16", "float32"]
_LONG = 1103  # A prime, and enough int8 products to overflow the integers that float32 holds.

Function = Callable[..., list[Any]]


def trace(function: Function, slots: Sequence[Slot]) -> Any:
    shapes = [jax.ShapeDtypeStruct(s.shape, s.dtype, weak_type=s.weak) for s in slots]
    return jax.make_jaxpr(function)(*shapes)


def others(old: Function, slots: Sequence[Slot], check: Check) -> Iterator[list[Slot]]:
    """Operands of other dtypes, ranks and sizes."""
    free = [i for i, slot in enumerate(slots) if not check.pinned[slot.operand]]
    alike = {tuple(i for i in free if slots[i].dtype == slots[j].dtype) for j in free}
    smaller, kinds = _smaller(old, slots), {slot.kind for slot in slots}
    yield from _retyped(smaller, {*((i,) for i in free), *alike})
    if "fragment" in kinds:
        return
    # The CPU lets a store broadcast in ways that no kernel's may, so refs change rank together.
    ranked = tuple(i for i, slot in enumerate(slots) if slot.shape)
    for chosen in sorted({*((i,) for i in ranked if "ref" not in kinds), ranked} - {()}):
        for reshape in (lambda s: (2, *s), lambda s: s[1:], lambda s: s[:-1]):
            yield [
                slot._replace(shape=reshape(slot.shape)) if i in chosen else slot
                for i, slot in enumerate(smaller)
            ]
    if "ref" in kinds:
        return
    yield from (longer := _longer(old, slots))
    if longer and len(slots) == 2:  # Whether a long sum of products overflows depends on both.
        yield from _retyped(longer[0], alike, _DTYPES[1:3])
    every = [values.every_value(slot.dtype) for slot in slots]
    if len(counts := [len(v) for v in every if v is not None]) == len(slots) <= 2:
        for flip in (False, True):  # As a column by a row, which broadcasts or multiplies out.
            shapes = [(n, 1) if i == flip else (1, n) for i, n in enumerate(counts)]
            yield [slot._replace(shape=shape) for slot, shape in zip(slots, shapes, strict=True)]


def with_long_shapes(samples: Sequence[Sample]) -> Iterator[Sample]:
    """For an expression that is given only sizes, as an iota is: one past what int16 counts."""
    for sample in samples[:1]:
        sizes = [i for i, leaf in enumerate(sample.leaves) if type(leaf) is int and leaf > 16]
        for index in () if sample.slots else sizes:
            changed = dict.fromkeys(sizes, 8) | {index: 40_064}
            yield sample._replace(leaves=[changed.get(i, x) for i, x in enumerate(sample.leaves)])


def _retyped(
    slots: Sequence[Slot], groups: Iterable[tuple[int, ...]], dtypes: Sequence[str] = _DTYPES
) -> Iterator[list[Slot]]:
    for group, dtype in itertools.product(sorted(groups), map(np.dtype, dtypes)):
        if dtype != slots[group[0]].dtype:
            yield [
                slot._replace(dtype=dtype, weak=False) if i in group else slot
                for i, slot in enumerate(slots)
            ]


def _smaller(old: Function, slots: Sequence[Slot]) -> Sequence[Slot]:
    """The operands with every length a little odd number, if the expression allows it."""
    lengths = sorted({n for slot in slots for n in slot.shape if n > 16})
    short = {n: 17 + 2 * rank for rank, n in enumerate(lengths)}
    resized = [s._replace(shape=tuple(min(n, short.get(n, n)) for n in s.shape)) for s in slots]
    with contextlib.suppress(Exception):
        trace(old, resized)
        return resized
    return slots


def _longer(old: Function, slots: Sequence[Slot]) -> list[list[Slot]]:
    """Operands with one long axis each: the two choices that reduce over the most terms."""
    found: list[tuple[int, int, list[Slot]]] = []
    axes = [range(len(slot.shape) or 1) for slot in slots]
    for chosen in itertools.islice(itertools.product(*axes), 16):
        resized = [
            s._replace(
                shape=tuple(_LONG if i == axis else min(n, 5) for i, n in enumerate(s.shape))
            )
            for s, axis in zip(slots, chosen, strict=True)
        ]
        with contextlib.suppress(Exception):
            equations = [eqn for eqn, _ in jaxprs.walk({"jaxpr": trace(old, resized)})]
            if not any(map(_has_long_window, equations)):
                length = max(map(agreement.reduction_length, equations), default=1)
                found.append((-length, len(found), resized))
    return [resized for *_, resized in sorted(found)[:2]]


def _has_long_window(eqn: jaxprs.Eqn) -> bool:
    """No kernel convolves with such a window, and an edit that unrolls it would take minutes."""
    if eqn.primitive.name != "conv_general_dilated":
        return False
    window = eqn.params["dimension_numbers"].rhs_spec[2:]
    return any(eqn.invars[1].aval.shape[axis] == _LONG for axis in window)
