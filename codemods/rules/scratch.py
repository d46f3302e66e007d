"""Finds a kernel's scratch buffers in the source."""

import ast
from collections.abc import Iterator

from ..source import facts, kernels, names
from ..source.change import Change
from ..source.module import Module
from . import dtypes
from .rule import Fault

_SMEM = f"{names.PALLAS}.mosaic_gpu.SMEM"


def as_bytes(fault: Fault) -> Iterator[Change]:
    """Each buffer that may be the refused one, redeclared as bytes. The verifier tells which is."""
    for module, buffer, uses in _buffers(fault):
        shape, dtype = facts.argument(buffer, 0, "shape"), facts.argument(buffer, 1, "dtype")
        literal = dtype and facts.literal_dtype(module, dtype)
        # Indexed or measured directly, perhaps on a path that no driver took.
        is_used = any(isinstance(module.parent(use), ast.Subscript | ast.Attribute) for use in uses)
        if shape and dtype and literal in (None, fault.dtypes[0]) and not is_used:
            if len(buffer.args) + len(buffer.keywords) == 2:
                size = _bytes(module, shape, dtype)
                yield Change(module, buffer, f"{module.quote(buffer.func)}(({size},), jnp.uint8)")


def _bytes(module: Module, shape: ast.expr, dtype: ast.expr) -> str:
    literal = facts.literal_dtype(module, dtype)
    width = (
        str(dtypes.bits(literal) // 8) if literal else f"jnp.dtype({module.quote(dtype)}).itemsize"
    )
    match shape:
        case ast.Tuple([ast.Constant(int(count))]) if literal:
            return str(count * int(width))
        case ast.Tuple(sizes) if not any(isinstance(size, ast.Starred) for size in sizes):
            return " * ".join([*map(module.quote, sizes), width])
    return f"math.prod({module.quote(shape)}) * {width}"


def _buffers(fault: Fault) -> Iterator[tuple[Module, ast.Call, list[ast.Name]]]:
    """Each declaration, with the uses of the parameter that it becomes."""
    spans = (*fault.launch.callers[:1], *fault.refusal.frames)
    for module, call in filter(None, map(fault.node_at, spans)):
        if not isinstance(call, ast.Call):
            continue
        declared = facts.argument(call, None, "scratch_types", "scratch_shapes")
        is_scoped = (names.qualified(module, call.func) or "").endswith(".run_scoped")
        function = kernels.kernel_of(module, call).function
        if function is None or not (declared or is_scoped):
            continue
        for parameter, value in _bound(
            function, names.followed(module, declared) if declared else call, is_scoped
        ):
            buffer = names.followed(module, value)
            is_shared = (
                isinstance(value, ast.Name)
                and len(names.uses(module, names.lookup(module, value.id, value)[1][0], value.id))
                > 1
            )
            if (
                isinstance(buffer, ast.Call)
                and names.qualified(module, buffer.func) == _SMEM
                and not is_shared
            ):
                yield module, buffer, names.uses(module, parameter, parameter.arg)


def _bound(
    function: names.Function, declared: ast.expr, is_scoped: bool
) -> list[tuple[ast.arg, ast.expr]]:
    positional: list[ast.expr] = []
    keywords: dict[object, ast.expr] = {}
    match declared:
        case ast.List(values) | ast.Tuple(values):
            positional = values
        case ast.Dict(keys, values):
            keywords = {
                getattr(key, "value", None): value for key, value in zip(keys, values, strict=True)
            }
        case ast.Call(_, args, named):
            positional, keywords = args[is_scoped:], {k.arg: k.value for k in named}
    by_name = [
        (arg, keywords[arg.arg]) for arg in names.parameters(function) if arg.arg in keywords
    ]
    rest = [arg for arg in function.args.args if arg.arg not in keywords]
    return [*by_name, *zip(reversed(rest), reversed(positional), strict=False)]
