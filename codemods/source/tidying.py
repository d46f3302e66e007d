"""Removes the imports that our own edits left unused."""

import ast
import contextlib
import re
from collections.abc import Iterator

from . import imports
from .change import CannotEdit
from .draft import Revision
from .module import Module


def remove_unused_imports(base: Revision) -> Iterator[int]:
    """An edit for each file that has such imports."""
    draft = base.draft
    for path in base.paths:
        edits = frozenset(edit for edit in base.edits if path in draft.paths[edit])
        if (path, edits) not in draft.tidied:
            draft.tidied[path, edits] = edit = draft.new_edit(edits)
            for start, end in list(_ranges(draft.revision().module(path), base.module(path))):
                draft.paths[edit].add(path)
                draft.weaves[path].splice(edit, base.edits, start, end, "")
        if draft.paths[draft.tidied[path, edits]]:
            yield draft.tidied[path, edits]


def _ranges(before: Module, after: Module) -> Iterator[tuple[int, int]]:
    if after.path.endswith("__init__.py"):  # Its imports may be what it is for.
        return
    for node in after.tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom) and imports.top_package(node) == "jax":
            bound = {alias: alias.asname or alias.name.partition(".")[0] for alias in node.names}
            dead = [
                a
                for a, name in bound.items()
                if not _is_used(after, name) and _is_used(before, name)
            ]
            with contextlib.suppress(CannotEdit):
                yield from list(imports.removal(after, node, dead)) if dead else ()


def _is_used(module: Module, name: str) -> bool:
    found = module.mentions(re.compile(rf"(?<![\w.]){re.escape(name)}\b"))
    in_strings = re.search(rf"""["']{re.escape(name)}["'.]""", module.text)
    return bool(in_strings) or any(isinstance(node, ast.Name) for node in found)
