"""Watches edited expressions while a driver runs, to learn what their operands are."""

import ast
import re
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from .internals import fragments, jaxprs
from .protocol import Check, Span

TAP = "__pallas_fix_tap__"
_SAMPLES_KEPT = 8


class Slot(NamedTuple):
    """An array among an expression's operands."""

    operand: int
    kind: str  # "value", "ref" or "fragment"
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    weak: bool = False


class Sample(NamedTuple):
    """The operands of one evaluation, with `Slot`s for arrays, and the names in scope."""

    leaves: list[Any]
    tree: Any
    names: dict[str, Any]

    @property
    def slots(self) -> list[Slot]:
        return [leaf for leaf in self.leaves if isinstance(leaf, Slot)]

    @property
    def signature(self) -> str:
        return re.sub(r"0x\w+", "", f"{self.leaves} {self.tree}")

    def operands(self, arrays: Sequence[Any]) -> list[Any]:
        fill = iter(arrays)
        leaves = [next(fill) if isinstance(leaf, Slot) else leaf for leaf in self.leaves]
        return list(self.tree.unflatten(leaves))


class Taps:
    def __init__(self, checks: Sequence[Check]) -> None:
        self.checks = checks
        self.samples: list[dict[str, Sample]] = [{} for _ in checks]
        self._seen: list[dict[int, Any]] = [{} for _ in checks]

    def instrument(self, path: str, tree: ast.Module) -> ast.Module:
        """Pass each operand through `__call__`. No position moves, so traces still point home."""
        wanted: dict[Span, list[tuple[int, int]]] = {}
        for number, check in enumerate(self.checks):
            for position, span in enumerate(check.operands):
                if span.path == path:
                    wanted.setdefault(span, []).append((number, position))
        if not wanted:
            return tree

        def tapped(node: Any) -> Any:
            if not isinstance(node, ast.expr) or isinstance(getattr(node, "ctx", 0), ast.Store):
                return node
            span = Span(
                path, node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0
            )
            for address in wanted.pop(span, ()):
                call = ast.Call(ast.Name(TAP, ast.Load()), [*map(ast.Constant, address), node], [])
                for new in (call, call.func, *call.args[:2]):
                    ast.copy_location(new, node)
                node = call
            return node

        for parent in list(ast.walk(tree)):
            for field, value in ast.iter_fields(parent):
                setattr(
                    parent,
                    field,
                    list(map(tapped, value)) if isinstance(value, list) else tapped(value),
                )
        return tree

    def __call__(self, number: int, position: int, value: Any) -> Any:
        check, seen = self.checks[number], self._seen[number]
        seen[position] = value
        if len(seen) == len(check.operands):
            frame = sys._getframe(1)
            sample = _sample([seen[i] for i in sorted(seen)], {**frame.f_globals, **frame.f_locals})
            if len(self.samples[number]) < _SAMPLES_KEPT:
                self.samples[number].setdefault(sample.signature, sample)
            seen.clear()
        return value


def _sample(operands: list[Any], names: dict[str, Any]) -> Sample:
    paths, tree = jax.tree.flatten_with_path(operands, is_leaf=_is_opaque)
    return Sample([_slot(path[0].idx, leaf) for path, leaf in paths], tree, names)


def _is_opaque(value: Any) -> bool:
    return jaxprs.is_ref(value) or fragments.dtype_if_fragment(value) is not None


def _slot(operand: int, value: Any) -> Any:
    if (dtype := fragments.dtype_if_fragment(value)) is not None:
        return Slot(operand, "fragment", dtype, (256,))
    if jaxprs.is_ref(value):
        return Slot(operand, "ref", value.dtype, tuple(value.shape))
    if isinstance(value, jax.Array):
        return Slot(operand, "value", value.dtype, value.shape, jax.typeof(value).weak_type)
    return value
