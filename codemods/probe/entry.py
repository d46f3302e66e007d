"""Evaluates an `--entry` expression, in which `uint8[128, 256]` makes an array."""

import ast
import contextlib
import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl

from . import values

_SHORT = {"f": "float", "bf": "bfloat", "i": "int", "s": "int", "u": "uint"}


class EntryError(Exception):
    """The expression itself is at fault."""


def evaluate(expression: str, module: ModuleType, platform: str) -> None:
    tree = ast.parse(expression, "<entry>", "eval")
    call = tree.body
    rng = np.random.default_rng(0)

    def array(dtype: str, shape: Any) -> jax.Array:
        shape = () if shape is ... else shape if isinstance(shape, tuple) else (shape,)
        return jnp.asarray(values.typical(np.dtype(dtype), shape, rng))

    names = {"jax": jax, "jnp": jnp, "np": np, "functools": functools, **vars(module)}
    names.update(__array__=array, __launch__=functools.partial(_call, module, platform))
    if isinstance(call, ast.Call) and any(keyword.arg == "out" for keyword in call.keywords):
        call.func, call.args = ast.Name("__launch__", ast.Load()), [call.func, *call.args]
    code = compile(ast.fix_missing_locations(_Arrays(names).visit(tree)), "<entry>", "eval")
    try:
        result = eval(code, names)
    except NameError as error:
        if error.name not in code.co_names or error.name in names:
            raise
        raise EntryError(f"{module.__name__} defines no {error.name!r}") from None
    if callable(result) and not isinstance(call, ast.Call):
        raise EntryError(f"call the function, as in {expression}(float32[8, 128])")
    jax.block_until_ready(result)


class _Arrays(ast.NodeTransformer):
    def __init__(self, names: dict[str, Any]) -> None:
        self.names = names

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        name = node.value.id if isinstance(node.value, ast.Name) else ""
        stem = name.rstrip("0123456789")
        dtype = _SHORT[stem] + name.removeprefix(stem) if stem in _SHORT and stem != name else name
        # A module's own `int32 = jnp.int32` must not get in the way; its `f32 = [...]` wins.
        is_dtype = isinstance(getattr(jnp, dtype, None), type) and _is_dtype(dtype)
        if not is_dtype or not isinstance(self.names.get(name, type), type | np.dtype):
            return node
        return ast.Call(ast.Name("__array__", ast.Load()), [ast.Constant(dtype), node.slice], [])


def _is_dtype(name: str) -> bool:
    with contextlib.suppress(TypeError):
        return np.dtype(name).name == name
    return False


def _call(
    module: ModuleType, platform: str, function: Callable[..., Any], *inputs: Any, **options: Any
) -> Any:
    """Launch a bare kernel with whole arrays as its blocks, unless `out` is its own parameter."""
    out = options.pop("out")
    code = getattr(function, "__code__", None)
    if code and "out" in code.co_varnames[: code.co_argcount] and _launches(code.co_names):
        return function(*inputs, out=out, **options)
    kernel = functools.partial(function, **options) if options else function
    out_type = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), out)
    if platform == "tpu":
        return pl.pallas_call(kernel, out_shape=out_type)(*inputs)
    imported = {value.__name__: value for value in vars(module).values() if _is_module(value)}
    for name, backend in imported.items():
        if name.endswith("pallas.mosaic_gpu"):
            return backend.kernel(kernel, out_type=out_type)(*inputs)
    from jax.experimental.pallas import triton

    params = triton.CompilerParams()
    return pl.pallas_call(kernel, out_shape=out_type, compiler_params=params)(*inputs)


def _launches(names: tuple[str, ...]) -> bool:
    return not {"pallas_call", "kernel"}.isdisjoint(names)


def _is_module(value: object) -> bool:
    return isinstance(value, ModuleType)
