"""What `pl.load`, `pl.store` and `pl.swap` become."""

import ast
from collections.abc import Iterator

from ..source import names
from ..source.change import CannotEdit, Change
from ..source.module import Module
from ..source.operation import Operation
from ..targets import TARGETS
from . import drift
from .rule import Project, Rewrite

TRITON = f"{names.PALLAS}.triton"
_OPERANDS = ("x_ref_or_view", "x_ref", "idx", "val")


def _is_none(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _options(operation: Operation) -> set[str]:
    return {k for k, v in operation.keywords.items() if k not in _OPERANDS and not _is_none(v)}


def _operands(operation: Operation) -> tuple[ast.expr, ast.expr]:
    ref, index = operation.argument(0, "x_ref_or_view", "x_ref"), operation.argument(1, "idx")
    if ref is None or index is None:
        raise CannotEdit("it is not called with a ref and an index")
    if isinstance(index, ast.Name) and _may_be_none(operation.module, index):
        raise CannotEdit("its index may be None, which meant the whole ref and now adds an axis")
    return ref, index


def _may_be_none(module: Module, name: ast.Name) -> bool:
    for binding in names.lookup(module, name.id, name)[1]:
        if isinstance(binding, ast.arg):
            arguments = module.parent(binding).args  # type: ignore[attr-defined]
            defaults = dict(
                zip(reversed(arguments.args), reversed(arguments.defaults), strict=False)
            )
            value = (
                defaults | dict(zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True))
            ).get(binding)
        else:
            value = names.assigned(module, binding)
        if any(
            map(_is_none, (value.body, value.orelse) if isinstance(value, ast.IfExp) else [value])
        ):
            return True
    return False


def subscript(module: Module, index: ast.expr) -> str:
    """An index as it is written between brackets."""
    parts = index.elts if isinstance(index, ast.Tuple) else [index]
    if _is_none(index) or not parts:
        return "..."
    if any(isinstance(part, ast.Starred) for part in parts):
        return module.quote(index)
    return ", ".join(_part(module, part) for part in parts)


def _part(module: Module, node: ast.expr) -> str:
    match node:
        case ast.Call(ast.Name("slice") as function, [_, *_] as args, []) if len(args) <= 3:
            if not names.lookup(module, "slice", function)[1] and not any(
                isinstance(a, ast.Starred) for a in args
            ):
                bounds = ["" if _is_none(arg) else module.quote(arg) for arg in args]
                return ":".join(["", *bounds] if len(bounds) == 1 else bounds)
    return module.quote(node)


def plain(operation: Operation, name: str) -> Iterator[Rewrite]:
    """Indexing, if there is no mask and no hint."""
    module, (ref, index) = operation.module, _operands(operation)
    block, statement = (
        f"{module.quote(ref)}[{subscript(module, index)}]",
        module.parent(operation.node),
    )
    value = operation.argument(2, "val")
    if _options(operation):
        return
    if name == "load":
        yield Rewrite(
            "rewrite", [Change(module, operation.node, block, before="")], unconditional=True
        )
    elif value and isinstance(statement, ast.Expr):
        assignment = Change(module, statement, f"{block} = {module.quote(value)}", before="")
        yield Rewrite("rewrite", [assignment], unconditional=True)


def general(operation: Operation, name: str, project: Project) -> Iterator[str]:
    """A template for any other use."""
    module, (ref, index), options = operation.module, _operands(operation), _options(operation)
    is_whole = subscript(module, index) == "..."
    named = {TARGETS[target].platform for target in project.targets}
    # Triton's are the old functions themselves, so they are right wherever there is doubt.
    is_tpu = not names.imports(module, TRITON) and (
        names.imports(module, f"{names.PALLAS}.tpu") or named == {"tpu"}
    )

    def with_index(helper: str) -> str:
        return _positional(
            operation,
            helper,
            [module.quote(ref), "..." if is_whole else module.quote(index)],
            ref,
            index,
        )

    def with_view(function: str) -> str:
        drift.require(project, function, "0.7.1")
        view = module.quote(ref) + f".at[{subscript(module, index)}]" * (not is_whole)
        return _positional(operation, function, [view], ref, index)

    if name == "swap":
        drift.require(project, "pltriton.load", "0" if is_tpu or not options else "0.7.1")
        yield with_index("_swap" if is_tpu or not options else "_swap__triton")
    elif name == "store" and not options:
        yield with_index("_store")
    elif is_tpu and options <= {"mask", "other"}:
        yield with_index("_load") if name == "load" else with_view("pltpu.store")
    else:
        yield with_view(f"pltriton.{name}")


def _positional(
    operation: Operation, function: str, first: list[str], ref: ast.expr, index: ast.expr
) -> str:
    if operation.args[:1] == (ref,):  # In place, so that the layout of the call stays.
        wrap = dict(zip((ref, index), first, strict=False))
        return operation.call(function, wrap=wrap, drop=[index] * (len(first) == 1))
    return operation.call(function, first=first, drop=[ref, index])
