"""Indices in their old forms: `plgpu.load(ref, idx)`, and a `pl.ds` with None in it."""

import ast
import functools
import re
from collections.abc import Iterator

from ..source import kernels
from ..source.change import CannotEdit
from ..source.module import Module
from ..source.operation import Operation, operation_at
from . import drift, memory_access
from .rule import Project, Rewrite, Use, version

_LOAD = re.compile(r"load(?=\()")
_SLICE = re.compile(r"ds(?:lice)?(?=\((?:None,|[^\n]*None\)))")


def scan(module: Module, project: Project) -> Iterator[Use]:
    if project.jax >= version("0.12.0") and "mosaic_gpu" in module.text:
        for load in _calls(module, _LOAD, "plgpu.load"):
            if load.argument(1, "idx"):
                cause = "plgpu.load has taken no index since JAX 0.12.0"
                yield Use(load.node, cause, functools.partial(_through_view, load, project))
    if project.jax >= version("0.11.1"):
        for piece in _calls(module, _SLICE, "pl.ds", "pl.dslice"):
            is_none = [getattr(arg, "value", 0) is None for arg in piece.args]
            if is_none == [False, True]:
                yield _note(piece, "the first n positions, and is now a start with no size")
            elif is_none == [True, False] and project.min_jax < version("0.11.1"):
                yield _note(piece, "the whole axis, and is now the first n positions")


def _calls(module: Module, hint: re.Pattern[str], *functions: str) -> Iterator[Operation]:
    for node in kernels.mentions_of(module, hint):
        call = operation_at(module, module.parent(node))
        if call and call.function in map(drift.dotted, functions) and not call.has_stars:
            yield call


def _note(piece: Operation, change: str) -> Use:
    """Only the author knows which JAX it was written for, so it is not edited."""
    advice = "Write pl.ds(0, n) or slice(None), which mean the same in every release."
    return Use(piece.node, f"until JAX 0.11.1 this meant {change}", advice=advice, deprecated=True)


def _through_view(load: Operation, project: Project) -> Iterator[Rewrite]:
    module, ref, index = load.module, load.argument(0, "src"), load.argument(1, "idx")
    drift.require(project, "plgpu.load with no index", "0.11.0")
    if ref is None or index is None or isinstance(index, ast.Name | ast.Attribute | ast.IfExp):
        raise CannotEdit("write plgpu.load(ref.at[idx]), unless the index may be None")
    inside = memory_access.subscript(module, index)
    view = module.quote(ref) + f".at[{inside}]" * (inside != "...")
    change = load.replaced_by(load.call(wrap={ref: view}, drop=[index]), before="")
    yield Rewrite("rewrite", [change], unconditional=True)
