"""A Pallas function that was removed, and that needs more than another name.

    module 'jax.experimental.pallas' has no attribute 'load' (or 'store', 'swap', 'dot', ...)

Unmasked `pl.load` and `pl.store` become plain indexing, which holds for every operand. With a mask
or a cache hint they become Triton's own, or the TPU's in a file that imports only that backend.

`pl.dot` gave float32 for bfloat16 and int32 for integers, where `jnp.dot` keeps the operands'
dtype. `pltpu.repeat` laid whole copies end to end: it is `jnp.tile`, and not `jnp.repeat`.

The original no longer runs, so it is compared under a model of the old function. That takes a
driver: a use that none reaches is only suggested.
"""

import ast
import functools
from collections.abc import Iterator

from ..probe.protocol import READINGS
from ..source import names
from ..source.change import CannotEdit, Change
from ..source.module import Module
from ..source.operation import operation_at
from . import drift, memory_access
from .api_history import REWRITTEN, Name
from .rule import Project, Rewrite, Rule, Use, version

_FOR_LOOP = "jax._src.lax.control_flow.for_loop"


def scan(module: Module, project: Project) -> Iterator[Use]:
    for found, row in drift.uses_of(module, REWRITTEN):
        for node in _references(module, found):
            call = module.parent(node)
            is_called = isinstance(call, ast.Call) and call.func is node
            rewrites = functools.partial(_rewrites, module, node, row, project)
            yield from drift.use(call if is_called else node, row, project, rewrites)
    for node in module.naming("for_loop"):
        if isinstance(node, ast.alias) and names.imported(module, node).startswith(_FOR_LOOP):
            if not drift.is_guarded(module, node):
                rewrites = functools.partial(_for_loop, module, node)
                yield Use(node, "JAX no longer has its private for_loop", rewrites)


def _references(module: Module, node: ast.AST) -> list[ast.AST]:
    if not isinstance(node, ast.alias):
        return [node]
    uses = names.uses(module, node, node.asname or node.name)
    return [use for use in uses if not drift.is_guarded(module, use)] or [node]


def _rewrites(module: Module, node: ast.AST, row: Name, project: Project) -> Iterator[Rewrite]:
    name, call = row.old.rpartition(".")[2], module.parent(node)
    operation = operation_at(module, call) if getattr(call, "func", None) is node else None
    if isinstance(node, ast.alias):
        raise CannotEdit("nothing here uses it, but other modules may import it from this one")
    model = f'{READINGS}.atomic("{name}")' if name.startswith("atomic") else f"{READINGS}.{name}"

    def modelled(template: str) -> Rewrite:
        change = (
            operation.replaced_by(template, before=operation.call(model))
            if operation
            else Change(module, node, template, before="")
        )
        return Rewrite(
            "rewrite",
            [change],
            model=f"{row.old} as it last was",
            reading=[Change(module, node, model)],
            stacks=True,
        )

    def called(function: str) -> Rewrite:
        return modelled(operation.call(function) if operation else function)

    if name in ("load", "store", "swap"):
        if operation is None or operation.has_stars:
            raise CannotEdit("its arguments cannot be seen here")
        yield from memory_access.plain(operation, name)
        yield from map(modelled, memory_access.general(operation, name, project))
    elif name == "dot":
        has_tritons = names.imports(module, memory_access.TRITON) and project.min_jax >= version(
            "0.10.2"
        )
        yield called("pltriton.dot" if has_tritons else "_dot")
    elif name == "repeat":
        yield called("_repeat" if project.min_jax >= version("0.9.1") else "_repeat__joined")
    elif name == "transpose_ref":
        if operation and len(operation.args) == 2 and not operation.has_stars:
            template = "{}.transpose({})".format(*map(module.quote, operation.args))
            yield Rewrite(
                "rewrite", [Change(module, call, template, before="")], unconditional=True
            )
    elif names.imports(module, f"{names.PALLAS}.mosaic_gpu"):
        raise CannotEdit(
            "Mosaic GPU has atomics of its own, which take no index and return nothing"
        )
    else:
        drift.require(project, row.new, row.since)
        yield called(row.new)


def _for_loop(module: Module, alias: ast.alias) -> Iterator[Rewrite]:
    uses: list[ast.AST] = list(names.uses(module, alias, alias.asname or alias.name))
    if names.imported(module, alias) == _FOR_LOOP:  # The module, and not its function.
        uses = [module.parent(use) for use in uses]
    calls = [operation_at(module, module.parent(use)) for use in uses]
    if not all(call and call.function == f"{_FOR_LOOP}.for_loop" for call in calls):
        raise CannotEdit("only calls of for_loop itself can be rewritten; use lax.fori_loop")

    def changes(function: str) -> list[Change]:
        edited = (Change(module, c.node, c.call(function), before="") for c in calls if c)
        return [Change(module, alias, ""), *edited]

    yield Rewrite(
        "rewrite",
        changes("_for_loop"),
        model="for_loop as it last was",
        reading=changes(f"{READINGS}.for_loop"),
        stacks=True,
    )


RULE = Rule(
    errors=(
        drift.missing(REWRITTEN),
        r"pl\.dot was",
        r"control_flow\.for_loop",
    ),
    scan=scan,
    strategies={"rewrite": "write what the old function did with what JAX has now"},
    order=1,
)
