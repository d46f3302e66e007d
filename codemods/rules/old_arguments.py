"""A launch or a BlockSpec that is given its arguments in a way that JAX no longer takes.

    compiler_params=dict(triton=...)           unhashable type: 'dict'
    pallas_call(backend=...)                   unexpected keyword argument 'backend'
    BlockSpec(index_map, block_shape)          'function' object is not iterable
    BlockSpec(indexing_mode=pl.Unblocked())    has no attribute 'Unblocked'
    kernel(out_shape=..., scratch_shapes=...)  unexpected keyword argument

Each is rewritten to today's form, and compared under a model of the old one. That takes a driver:
a use that none reaches is only suggested.

`plgpu.load(ref, idx)` becomes `plgpu.load(ref.at[idx])`, which needs no driver. A `pl.ds` with None
in it changed its meaning silently, and gets a note.
"""

import ast
import functools
from collections.abc import Iterator

from ..probe.protocol import READINGS
from ..source import kernels, names
from ..source.change import CannotEdit, Change
from ..source.module import Module
from ..source.operation import Operation, operation_at
from . import block_specs, drift, old_indices
from .rule import Project, Rewrite, Rule, Use, version

_BACKENDS = {"triton": "pltriton", "mosaic": "pltpu", "mosaic_tpu": "pltpu", "mosaic_gpu": "plgpu"}
_RENAMED = {"out_shape": "out_type", "scratch_shapes": "scratch_types"}
# When each `kernel` got the new keywords, and lost the old ones.
_KERNELS = {
    drift.dotted("pl.kernel"): ("0.10.1", "0.10.1"),
    drift.dotted("plgpu.kernel"): ("0.10.2", "0.11.2"),
}


def scan(module: Module, project: Project) -> Iterator[Use]:
    for find in (_launches, block_specs.scan, old_indices.scan):
        yield from (use for use in find(module, project) if not drift.is_guarded(module, use.node))


def _launches(module: Module, project: Project) -> Iterator[Use]:
    for launch in filter(None, (operation_at(module, call) for call in kernels.launches(module))):
        params, backend = launch.keywords.get("compiler_params"), launch.keywords.get("backend")
        if launch.name == "pallas_call":
            if params and _entries(module, params):
                yield Use(
                    params,
                    "compiler_params has taken no dict since JAX 0.6.1",
                    functools.partial(_params, launch, project),
                )
            elif backend:
                yield Use(
                    backend,
                    "pallas_call has had no backend= since JAX 0.9.1",
                    functools.partial(_params, launch, project),
                )
        elif versions := _KERNELS.get(launch.function):
            old = [value for name, value in launch.keywords.items() if name in _RENAMED]
            old += launch.args[1:2] if "mosaic_gpu" in launch.function else ()
            is_removed = project.jax >= version(versions[1])
            if old:
                cause = f"kernel takes out_type= and scratch_types= since JAX {versions[0]}"
                yield Use(
                    old[0],
                    cause,
                    functools.partial(_types, launch, project, versions[0]),
                    "Rename the arguments.",
                    deprecated=not is_removed,
                )


def _entries(module: Module, node: ast.expr) -> dict[str, ast.expr] | None:
    """The items of a dictionary that is written out."""
    match names.followed(module, node):
        case ast.Call(ast.Name("dict"), [], keywords) if all(k.arg for k in keywords):
            return {str(k.arg): k.value for k in keywords}
        case ast.Dict(keys, values) if all(
            isinstance(k, ast.Constant) and str(k.value).isidentifier() for k in keys
        ):
            return {k.value: v for k, v in zip(keys, values, strict=True)}  # type: ignore[union-attr]
    return None


def _modelled(launch: Operation, template: str, read: str) -> Rewrite:
    change, reading = (
        Change(launch.module, launch.node, text, before="") for text in (template, read)
    )
    return Rewrite(
        "rewrite",
        [change],
        model="the arguments as JAX last took them",
        reading=[reading],
        stacks=True,
        structural=True,
    )


def _params(launch: Operation, project: Project) -> Iterator[Rewrite]:
    module, quote = launch.module, launch.module.quote
    params, backend = launch.keywords.get("compiler_params"), launch.keywords.get("backend")
    entries, named = (
        params and _entries(module, params),
        backend and names.followed(module, backend),
    )
    drift.require(project, "CompilerParams", "0.6.2")
    add, new = {}, None
    if params and entries:
        if len(entries) != 1 or not entries.keys() <= _BACKENDS.keys():
            raise CannotEdit("it does not name one backend; choose that backend's CompilerParams")
        [(key, fields)] = entries.items()
        if isinstance(params, ast.Name):
            new = f'{_BACKENDS[key]}.CompilerParams(**{quote(params)}["{key}"])'
        elif (spelled := _entries(module, fields)) is not None and not isinstance(fields, ast.Name):
            add = (
                {"cost_estimate": quote(spelled.pop("cost_estimate"))}
                if "cost_estimate" in spelled
                else {}
            )
            options = ", ".join(f"{name}={quote(value)}" for name, value in spelled.items())
            new = f"{_BACKENDS[key]}.CompilerParams({options})"
        else:
            new = f"{_BACKENDS[key]}.CompilerParams(**{quote(fields)})"
    elif not (params and isinstance(names.followed(module, params), ast.Call)):
        if params or not isinstance(named, ast.Constant) or named.value not in (None, *_BACKENDS):
            raise CannotEdit("the source does not show which backend is meant")
        add = (
            {"compiler_params": f"{_BACKENDS[named.value]}.CompilerParams()"} if named.value else {}
        )
    given = ", ".join(quote(node) if node else "None" for node in (params, backend))
    read = launch.call(
        drop=[params, backend], add={"compiler_params": f"{READINGS}.compiler_params({given})"}
    )
    yield _modelled(
        launch,
        launch.call(wrap={params: new} if params and new else {}, drop=[backend], add=add),
        read,
    )


def _types(launch: Operation, project: Project, since: str) -> Iterator[Rewrite]:
    drift.require(project, "out_type=", since)
    positional = launch.args[1:2] if "mosaic_gpu" in launch.function else ()
    add = {"out_type": launch.module.quote(positional[0])} if positional else {}
    template = launch.call(drop=positional, add=add, rename=_RENAMED)
    yield _modelled(launch, template, launch.call(f"{READINGS}.kernel", first=[launch.callee]))


RULE = Rule(
    errors=(
        "unhashable type: 'dict'",
        r"unexpected keyword argument '(backend|indexing_mode|out_shape|scratch_shapes)'",
        "'function' object is not iterable",
        "has no attribute '[Uu]nblocked'",
    ),
    scan=scan,
    strategies={"rewrite": "pass the same things as JAX takes them now"},
    order=1,
)
