"""Finds the kernels in a file without running it."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from . import facts, names
from .module import Module

LAUNCHERS = {
    f"{names.PALLAS}.{name}" for name in ("pallas_call", "kernel", "core_map", "mosaic_gpu.kernel")
}
GPU_BACKENDS = tuple(f"{names.PALLAS}.{name}" for name in ("triton", "mosaic_gpu", "gpu"))
_LAUNCHER = re.compile(r"(?:pallas_call|kernel|core_map)\b(?=\s*[(,]| as )")


class Kernel(NamedTuple):
    name: str
    launch: ast.Call | None  # None for a kernel that nothing in its file uses.
    function: names.Function | None  # None if the source does not show it.


def find(module: Module) -> list[Kernel]:
    found = [kernel_of(module, call) for call in launches(module)]
    return found or list(_unused(module))


def launches(module: Module) -> Iterator[ast.Call]:
    for node in mentions_of(module, _LAUNCHER):
        call = module.parent(node)
        if isinstance(call, ast.Call) and names.qualified(module, node) in LAUNCHERS:
            is_partial = names.qualified(module, call.func) == "functools.partial"
            if call.func is node or (is_partial and call.args[0] is node):
                yield call


def mentions_of(module: Module, pattern: re.Pattern[str]) -> Iterator[ast.expr]:
    """The names and attributes that match, also those imported `as` something else."""
    for node in module.mentions(pattern):
        if isinstance(node, ast.Name | ast.Attribute):
            yield node
        elif isinstance(node, ast.alias) and node.asname and not pattern.match(f"{node.asname}("):
            yield from names.uses(module, node, node.asname)


def kernel_of(module: Module, call: ast.Call) -> Kernel:
    parent = module.parent(call)
    if isinstance(parent, ast.FunctionDef) and call in parent.decorator_list:
        return Kernel(parent.name, call, parent)
    node = facts.argument(call, 0, "kernel", "body", "f")
    name = "kernel"
    for _ in range(8):
        match node:
            case ast.Lambda():
                return Kernel(name, call, node)
            case ast.Attribute():
                return Kernel(node.attr, call, None)
            case ast.Call(args=[first, *_]) if "partial" in module.source(node.func):
                node = first
            case ast.Name(name):
                bound = names.lookup(module, name, node)[1]
                if len(bound) == 1 and isinstance(bound[0], ast.FunctionDef):
                    return Kernel(name, call, bound[0])
                node = names.value_of(module, node)
    return Kernel(name, call, None)


def _unused(module: Module) -> Iterator[Kernel]:
    """Functions that look like kernels, in a file that launches none."""
    for node in module.tree.body:
        if isinstance(node, ast.FunctionDef) and "kernel" in node.name:
            refs = [arg for arg in node.args.args if arg.arg.endswith("_ref")]
            if len(refs) > 1 and not names.uses(module, node, node.name):
                yield Kernel(node.name, None, node)


def nodes_in_kernels(module: Module, hint: re.Pattern[str]) -> Iterator[ast.AST]:
    """The nodes that a launched kernel always traces, if its text holds the hint."""
    if not hint.search(module.text):
        return
    functions = {kernel_of(module, call).function for call in launches(module)}
    pending: list[ast.AST] = [f for f in functions if f and hint.search(module.source(f))]
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, ast.If | ast.IfExp | ast.Try | ast.Match):
            pending += ast.iter_child_nodes(node)


def suggested_entry(module: Module, kernel: Kernel) -> str:
    """An `--entry` expression that would reach the kernel, once its arrays are filled in."""
    around = module.ancestors(kernel.launch) if kernel.launch else []
    outermost = around[-2] if len(around) > 1 else None
    if isinstance(outermost, ast.FunctionDef):
        arguments = outermost.args
        positional = [*arguments.posonlyargs, *arguments.args]
        required = positional[: len(positional) - len(arguments.defaults)]
        keywords = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
        parts = [_example(arg) for arg in required]
        parts += [f"{arg.arg}=..." for arg, default in keywords if default is None]
        return f"{outermost.name}({', '.join(parts)})"
    if isinstance(outermost, ast.ClassDef) and len(around) > 2:
        return f"{outermost.name}(...).{getattr(around[-3], 'name', '__call__')}(...)"
    count = len(kernel.function.args.args) if kernel.function else 2
    return f"{kernel.name}({'float32[8,128], ' * (count - 1)}out=float32[8,128])"


def _example(arg: ast.arg) -> str:
    kind = ast.unparse(arg.annotation) if arg.annotation else "Array"
    return "float32[8,128]" if "rray" in kind else "..."
