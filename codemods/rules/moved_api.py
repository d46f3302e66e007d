"""A Pallas name or keyword that was renamed, moved or dropped.

    module 'jax.experimental.pallas.tpu' has no attribute 'TPUCompilerParams'

These are found without running anything, by what each import really names: `plgpu` is Triton in
many files. A rename holds for every operand, so it is written without a driver, if both the
installed JAX and the project's oldest (--min-jax) have the new name.

A name that is only deprecated gets a note, and is written only under `--select moved-api`. Code
behind `hasattr`, `try` or a check of JAX's version is left alone.
"""

import ast
import functools
import re
from collections.abc import Iterator

from ..source import names
from ..source.change import CannotEdit, Change
from ..source.module import Module
from . import drift
from .api_history import KEYWORDS, NAMES, Keyword, Name
from .rule import Project, Rewrite, Rule, Use, version

_KEYWORDS = {(drift.dotted(row.function), row.old): row for row in KEYWORDS}
# With the `=`: these are common words, and `Module.naming` would look up every use of them.
_SPELLED = [re.compile(rf"{old}(?=\s*=(?!=))") for old in sorted({row.old for row in KEYWORDS})]


def scan(module: Module, project: Project) -> Iterator[Use]:
    for node, row in drift.uses_of(module, NAMES):
        rewrites = functools.partial(_renamed, module, node, row, project) if row.new else tuple
        yield from drift.use(node, row, project, rewrites)
    for node in module.mentions(*_SPELLED):
        if isinstance(node, ast.keyword) and isinstance(call := module.parent(node), ast.Call):
            keyword = _KEYWORDS.get((names.qualified(module, call.func) or "", node.arg or ""))
            if (
                keyword
                and project.jax >= version(keyword.removed)
                and not drift.is_guarded(module, node)
            ):
                cause = f"{keyword.function} has had no {keyword.old}= since JAX {keyword.removed}"
                rewrites = (
                    functools.partial(_rekeyed, module, node, keyword, project)
                    if keyword.new
                    else tuple
                )
                yield Use(node, cause, rewrites, keyword.advice)


def _renamed(module: Module, node: ast.AST, row: Name, project: Project) -> list[Rewrite]:
    drift.require(project, row.new, row.since)
    if isinstance(node, ast.alias):
        changes = _import(module, node, row)
    elif isinstance(node, ast.ImportFrom):
        source = module.source(node).replace(node.module or "", drift.dotted(row.new), 1)
        changes = [Change(module, node, source, verbatim=True)]
    else:
        changes = [_expression(module, node, row)]
    return [Rewrite("rename", changes, unconditional=True)]


def _expression(module: Module, node: ast.AST, row: Name) -> Change:
    owner, _, last = row.new.rpartition(".")
    if row.old.endswith("()"):
        call = module.parent(node)
        if not (isinstance(call, ast.Call) and call.func is node):
            raise CannotEdit("it was a function, and is now a value")
        return Change(module, call, row.new, before="")
    if isinstance(node, ast.Attribute) and owner == row.old.rpartition(".")[0]:
        return Change(module, node, f"{module.quote(node.value)}.{last}", before="")
    return Change(module, node, row.new, before="")


def _import(module: Module, alias: ast.alias, row: Name) -> list[Change]:
    old, new = drift.dotted(row.old), drift.dotted(row.new)
    (home, _, last), bound = new.rpartition("."), alias.asname or alias.name
    parent = module.parent(alias)
    if isinstance(parent, ast.Import):
        if not alias.asname:
            raise CannotEdit("import it under a name of its own")
        return [Change(module, alias, f"{new} as {bound}", verbatim=True)]
    uses = names.uses(module, alias, bound)
    # Other modules may import the name from this one, unless it is used here and not exported.
    is_private = (
        uses
        and not re.search(rf"[\"']{bound}[\"']", module.text)
        and not module.path.endswith("__init__.py")
    )
    is_private = is_private and not any(drift.is_guarded(module, use) for use in uses)
    if home == old.rpartition(".")[0]:
        if alias.asname or not is_private or re.search(rf"(?<![\w.]){last}\b", module.text):
            return [Change(module, alias, last + f" as {bound}" * (last != bound), verbatim=True)]
        return [Change(module, node, last, verbatim=True) for node in (alias, *uses)]
    if not is_private:
        raise CannotEdit("other modules may import it from this one")
    return [Change(module, alias, ""), *(_expression(module, use, row) for use in uses)]


def _rekeyed(module: Module, node: ast.keyword, row: Keyword, project: Project) -> list[Rewrite]:
    drift.require(project, f"{row.new}=", row.since)
    text = row.new + module.source(node)[len(row.old) :]
    return [Rewrite("rename", [Change(module, node, text, verbatim=True)], unconditional=True)]


RULE = Rule(
    errors=(
        drift.missing(NAMES),
        rf"unexpected keyword argument '({'|'.join(row.old for row in KEYWORDS)})'",
        r"No module named 'jax\.experimental\.pallas",
    ),
    scan=scan,
    strategies={"rename": "use the name that it has now"},
    order=1,
)
