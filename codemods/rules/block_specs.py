"""BlockSpecs in their old forms: the index map first, or an `indexing_mode`."""

import ast
import functools
import re
from collections.abc import Iterator

from ..probe.protocol import READINGS
from ..source import kernels, names
from ..source.change import CannotEdit, Change
from ..source.module import Module
from ..source.operation import Operation, operation_at
from . import drift
from .rule import Project, Rewrite, Use

# Today's form begins with a bracket or a keyword. That skips most calls without resolving them.
_MAYBE_OLD = re.compile(r"BlockSpec(?=\((?!\s*(?:[(\[]|\w+=))| as )")
_ANY = re.compile(r"BlockSpec\b")


def scan(module: Module, project: Project) -> Iterator[Use]:
    for node in kernels.mentions_of(module, _ANY if "indexing_mode" in module.text else _MAYBE_OLD):
        spec = operation_at(module, module.parent(node))
        if spec and spec.function == f"{names.PALLAS}.BlockSpec" and not spec.has_stars:
            rewrites = functools.partial(_rewrites, spec, project)
            if "indexing_mode" in spec.keywords:
                yield Use(
                    spec.node, "BlockSpec has had no indexing_mode= since JAX 0.6.1", rewrites
                )
            elif _is_swapped(spec):
                yield Use(
                    spec.node, "BlockSpec takes its block shape first since JAX 0.4.31", rewrites
                )


def _is_swapped(spec: Operation) -> bool:
    module, given = spec.module, [names.followed(spec.module, arg) for arg in spec.args]
    if given[1:] and isinstance(given[1], ast.Tuple | ast.List):
        return True
    match given:
        case [ast.Lambda(), *_]:
            return True
        case [ast.Name(name) as first, *_]:
            bound = names.lookup(module, name, first)[1]
            return bool(bound) and all(isinstance(node, ast.FunctionDef) for node in bound)
    return False


def _rewrites(spec: Operation, project: Project) -> Iterator[Rewrite]:
    module, quote, is_swapped = spec.module, spec.module.quote, _is_swapped(spec)
    shape, mode = spec.argument(int(is_swapped), "block_shape"), spec.keywords.get("indexing_mode")
    new, old = (quote(shape),) * 2 if shape else ("None", "None")
    if mode is not None:
        new, old = _elements(module, shape, mode, project) or (new, old)
    read = spec.call(
        f"{READINGS}.block_spec" if is_swapped else None,
        wrap={shape: old} if shape else {},
        drop=[mode],
    )
    if is_swapped:
        drift.require(project, "this order", "0.4.31")
        template = spec.call(first=[new, quote(spec.args[0])], drop=[spec.args[0], shape, mode])
    else:
        template = spec.call(wrap={shape: new} if shape else {}, drop=[mode])
    change, reading = (Change(module, spec.node, text, before=read) for text in (template, read))
    yield Rewrite(
        "rewrite",
        [change],
        model="the BlockSpec as JAX last took it",
        reading=[reading],
        structural=True,
        stacks=True,
    )


def _elements(
    module: Module, shape: ast.expr | None, mode: ast.expr, project: Project
) -> tuple[str, str] | None:
    """The block shape that says what `mode` did, and its model. None for the default mode."""
    mode = names.followed(module, mode)
    kind = (names.qualified(module, getattr(mode, "func", mode)) or "").rpartition(".")[2].lower()
    if kind == "blocked":
        return None
    given = [*mode.args, *(k.value for k in mode.keywords)] if isinstance(mode, ast.Call) else []
    if kind != "unblocked" or shape is None:
        raise CannotEdit("the source does not show the indexing mode")
    drift.require(project, "pl.Element", "0.6.1")
    model = f"{READINGS}.unblocked({', '.join(map(module.quote, (shape, *given)))})"
    pads = getattr(given[0], "elts", None) if given else None
    if isinstance(shape, ast.Tuple) and not (given and pads is None):
        parts = [
            "None"
            if getattr(size, "value", 0) is None
            else f"pl.Element({', '.join(map(module.quote, filter(None, (size, pad))))})"
            for size, pad in zip(shape.elts, pads or [None] * len(shape.elts), strict=False)
        ]
        if not any(isinstance(size, ast.Starred) for size in shape.elts):
            return f"({', '.join(parts)}{',' * (len(parts) == 1)})", model
    return f"_elements({', '.join(map(module.quote, (shape, *given)))})", model
