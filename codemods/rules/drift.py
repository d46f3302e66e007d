"""What the rules about old JAX APIs share: finding uses, and knowing which versions matter."""

import ast
import functools
import re
from collections.abc import Callable, Iterable, Iterator

from ..source import names
from ..source.change import CannotEdit
from ..source.imports import MODULES
from ..source.module import Module
from .api_history import Name
from .rule import Project, Rewrite, Use, version


def dotted(name: str) -> str:
    alias, dot, rest = name.removesuffix("()").partition(".")
    return MODULES[alias] + dot + rest


def missing(rows: Iterable[Name]) -> str:
    """A pattern for the error that Python gives for any of these names."""
    words = "|".join(dotted(row.old).rpartition(".")[2] for row in rows)
    return f"(has no attribute|cannot import name) '({words})'"


@functools.cache
def _index(rows: tuple[Name, ...]) -> tuple[dict[str, Name], list[str]]:
    words = {dotted(row.old).rpartition(".")[2] for row in rows}
    return {dotted(row.old): row for row in rows}, sorted(words)


def uses_of(module: Module, rows: tuple[Name, ...]) -> Iterator[tuple[ast.AST, Name]]:
    """Each expression or import that names an old thing, outside any test for it."""
    table, words = _index(rows)
    for node in module.naming(*words):
        if isinstance(node, ast.alias):
            name = (
                names.imported(module, node)
                if node.asname or "." not in node.name
                else names.canonical(node.name)
            )
        elif isinstance(node, ast.ImportFrom):
            name = names.canonical(node.module or "")
        elif isinstance(node, ast.Attribute):
            name = names.qualified(module, node) or ""
            if _is_prefix(module, node, name, table):
                continue
        else:  # A plain name was imported or assigned, and is dealt with there.
            continue
        if name in table and not is_guarded(module, node) and not _is_patched(module, node):
            yield node, table[name]


def _is_prefix(module: Module, node: ast.AST, name: str, table: dict[str, Name]) -> bool:
    return name in table and f"{name}.{getattr(module.parent(node), 'attr', '')}" in table


def _is_patched(module: Module, node: ast.AST) -> bool:
    """Whether the file supplies the name itself, as in `pl.load = my_load`."""
    spelled = re.escape(module.source(node))
    return isinstance(node, ast.Attribute) and bool(
        re.search(rf"(?m)^\s*{spelled}\s*=(?!=)", module.text)
    )


def is_guarded(module: Module, node: ast.AST) -> bool:
    """Whether code runs only after a `try`, a `hasattr` or a look at JAX's version."""
    child = node
    for parent in module.ancestors(node):
        body = getattr(parent, "body", None)
        earlier = body[: body.index(child)] if isinstance(body, list) and child in body else []
        tests = [
            s.test for s in earlier if isinstance(s, ast.If) and isinstance(s.body[-1], ast.Return)
        ]
        match parent:
            case ast.Try(handlers=[_, *_]) if child not in parent.finalbody:
                return True
            case ast.With(items) if any("suppress" in module.source(i.context_expr) for i in items):
                return True
            case ast.If(test) | ast.IfExp(test):
                tests.append(test)
            case ast.BoolOp(_, values):
                tests += values
        if any(_asks_about_jax(module, test) for test in tests):
            return True
        child = parent
    return False


def _asks_about_jax(module: Module, test: ast.expr, depth: int = 0) -> bool:
    for part in ast.walk(test):
        match part:
            case ast.Call(ast.Name("hasattr" | "getattr" | "dir"), [owner, *_]):
                if (names.qualified(module, owner) or "").startswith("jax"):
                    return True
            case ast.Call() | ast.Attribute() if re.search(
                r"(?i)__version|jax.*version|version.*jax", module.source(part)
            ):
                return True
            case ast.Name(name) if not (names.qualified(module, part) or "").startswith("jax"):
                if value := names.value_of(module, part):
                    if depth < 3 and _asks_about_jax(module, value, depth + 1):
                        return True
                elif re.search(r"(?i)jax", name) or re.match("_*HAS_", name):
                    return True
    return False


def use(
    node: ast.AST, row: Name, project: Project, rewrites: Callable[[], Iterable[Rewrite]] = tuple
) -> Iterator[Use]:
    """The finding, if the installed JAX has removed or deprecated the name."""
    advice = row.advice or (row.new and f"Use {row.new}.")
    if project.jax >= version(row.removed):
        yield Use(node, f"{row.old} was removed in JAX {row.removed}", rewrites, advice)
    elif project.jax >= version(row.deprecated):
        yield Use(
            node,
            f"{row.old} is deprecated since JAX {row.deprecated}",
            rewrites,
            advice,
            deprecated=True,
        )


def require(project: Project, name: str, since: str) -> None:
    """Never write a name that the project's oldest JAX lacks."""
    if min(project.min_jax, project.jax) < version(since):
        oldest = ".".join(map(str, project.min_jax))
        raise CannotEdit(
            f"the edit waits for JAX {since}, which brought {name}; the project supports {oldest}."
            f" Raise its requirement, or pass --min-jax {since}"
        )
