"""Spells modules as the file does, and says where to add or remove an import."""

import ast
import re
import sys
from collections.abc import Collection, Iterator
from typing import NamedTuple

from . import names
from .change import CannotEdit
from .module import Module

_PALLAS = names.PALLAS
# The aliases that templates and helpers use.
MODULES = {
    "jax": "jax",
    "jnp": "jax.numpy",
    "lax": "jax.lax",
    "np": "numpy",
    "pl": _PALLAS,
    "pltpu": f"{_PALLAS}.tpu",
    "pltriton": f"{_PALLAS}.triton",
    "plgpu": f"{_PALLAS}.mosaic_gpu",
    "plsc": f"{_PALLAS}.tpu_sc",
    "mgpu": "jax.experimental.mosaic.gpu",
    **{name: name for name in ("functools", "itertools", "math", "operator")},
}


class Insertion(NamedTuple):
    offset: int
    text: str


def existing(
    module: Module, alias: str, at: ast.AST, avoid: Collection[str] | None = None
) -> tuple[str, ast.alias] | None:
    """How the file already spells a module at a node, and the import that makes it so.

    With `avoid`, the spelling is for a new top-level function that has those local names.
    """
    dotted, line = MODULES[alias], module.span_of(at).line
    found = []
    for scope in names.scopes(module, at)[0 if avoid is None else -1 :]:
        for name, bound in names.bindings(module, scope).items():
            if not all(isinstance(binding, ast.alias) for binding in bound):
                continue
            is_visible = (
                name not in avoid
                if avoid is not None
                else names.lookup(module, name, at)[0] is scope
            )
            meanings = {names.imported(module, binding) for binding in bound}  # type: ignore[arg-type]
            certain = [
                b
                for b in bound
                if module.parent(module.parent(b)) is scope and module.span_of(b).line < line
            ]
            if is_visible and certain and len(meanings) == 1:
                if meanings == {dotted}:
                    found.append((name, certain[0]))
                elif meanings == {"jax"} and alias == "lax":
                    found.append((f"{name}.lax", certain[0]))
    return min(found, key=lambda item: "." in item[0], default=None)  # type: ignore[return-value]


def statement(alias: str, name: str) -> str:
    package, _, last = MODULES[alias].rpartition(".")
    if package and alias != "jnp":
        return f"from {package} import {last}" + f" as {name}" * (name != last)
    return f"import {MODULES[alias]}" + f" as {name}" * (name != MODULES[alias])


def top_package(node: ast.Import | ast.ImportFrom) -> str:
    name = node.names[0].name if isinstance(node, ast.Import) else node.module or ""
    return name.partition(".")[0]


def imports_jax_late(module: Module) -> bool:
    """Whether JAX is imported inside functions only, maybe so that settings come first."""
    top = (node for node in module.tree.body if isinstance(node, ast.Import | ast.ImportFrom))
    is_imported = re.search(r"^[ \t]+(import|from) jax\b", module.text, re.MULTILINE)
    return bool(is_imported) and all(top_package(node) != "jax" for node in top)


def insertion(module: Module, alias: str, name: str, at: ast.AST) -> Insertion:
    """A new import: beside the file's JAX imports, and never above what configures JAX."""
    line, home = statement(alias, name), top_level(module, at)
    body = module.tree.body
    earlier = [n for n in body[: body.index(home)] if isinstance(n, ast.Import | ast.ImportFrom)]
    if MODULES[alias].partition(".")[0] in ("jax", "numpy"):
        if peers := [node for node in earlier if top_package(node) == "jax"] or earlier[-1:]:
            block = earlier[earlier.index(peers[0]) : earlier.index(peers[-1]) + 1]
            smaller = [node for node in block if _sort_key(ast.unparse(node)) < _sort_key(line)]
            if smaller or top_package(peers[0]) != "jax":
                return _below(module, (smaller or peers)[-1], line)
            return Insertion(above(module, peers[0]), f"{line}\n")
    elif ordinary := [node for node in earlier if top_package(node) != "__future__"]:
        standard = [
            n
            for n in ordinary
            if top_package(n) in sys.stdlib_module_names and isinstance(n, ast.Import)
        ]
        if smaller := [node for node in standard if ast.unparse(node) < line]:
            return _below(module, smaller[-1], line)
        gap = "" if top_package(ordinary[0]) in sys.stdlib_module_names else "\n"
        return Insertion(
            module.line_start(_line_owner(module, ordinary[0]).lineno), f"{line}\n{gap}"
        )
    first = next(n for n in body if n is home or isinstance(n, ast.FunctionDef | ast.ClassDef))
    return Insertion(above(module, home if imports_jax_late(module) else first), f"{line}\n\n\n")


def _sort_key(line: str) -> tuple[bool, str]:
    return line.startswith("from"), line


def _below(module: Module, node: ast.stmt, line: str) -> Insertion:
    for neighbour in module.tree.body[module.tree.body.index(node) :]:  # After any `; ...`.
        if neighbour.lineno <= (node.end_lineno or 0):
            node = neighbour
    return Insertion(module.line_start((node.end_lineno or 0) + 1), f"{line}\n")


def _line_owner(module: Module, node: ast.stmt) -> ast.stmt:
    """The first top-level statement on the same logical line."""
    for neighbour in reversed(module.tree.body[: module.tree.body.index(node)]):
        if neighbour.end_lineno == node.lineno:
            node = neighbour
    return node


def top_level(module: Module, node: ast.AST) -> ast.stmt:
    found = [node, *module.ancestors(node)][-2]
    assert isinstance(found, ast.stmt)
    return found


def above(module: Module, node: ast.stmt) -> int:
    """Where to put something above a top-level statement, its decorators and its comments."""
    node = _line_owner(module, node)
    index = module.tree.body.index(node)
    floor = module.tree.body[index - 1].end_lineno or 0 if index else node.lineno
    line = min(n.lineno for n in (node, *getattr(node, "decorator_list", ())))
    while not module.line(line).lstrip("\f").startswith("@") and line < node.lineno:
        line -= 1  # The decorator's expression began on a later line than its `@`.
    while line - 1 > floor and module.line(line - 1).startswith("#"):
        line -= 1
    return module.line_start(line)


def removal(
    module: Module, node: ast.Import | ast.ImportFrom, dead: list[ast.alias]
) -> Iterator[tuple[int, int]]:
    """The ranges to remove so that an import no longer binds some names. Comments stay."""
    if len(dead) == len(node.names):
        start, end = module.offsets(node)
        first, last = module.line_start(node.lineno), module.line_start((node.end_lineno or 0) + 1)
        rest = module.text[end:last]
        if not module.text[first:start].strip() and "#" not in module.text[start:end]:
            if not rest.strip():
                yield first, last
                return
            if gap := re.match(r"\s*(?=#)|\s*;\s*(?=\w)", rest):
                yield start, end + gap.end()
                return
        raise CannotEdit("a comment in the import would be lost")
    survivor = max(i for i, alias in enumerate(node.names) if alias not in dead)
    for index, alias in enumerate(node.names):
        if alias in dead:
            start, end = module.offsets(alias)
            if index < survivor:
                end = module.offsets(node.names[index + 1])[0]
            else:
                start = module.offsets(node.names[index - 1])[1]
            if "#" in module.text[start:end]:
                raise CannotEdit("a comment in the import would be lost")
            yield start, end
