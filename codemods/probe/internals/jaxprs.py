"""Walks, identifies and rewrites the traces of kernels."""

import dataclasses
import enum
import hashlib
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from jax._src import core
from jax._src.state.types import AbstractRef, TransformedRef

from .. import frames
from ..protocol import Array, Equation, Span

Jaxpr = Any
Eqn = Any
_JAXPRS = (core.Jaxpr, getattr(core, "ClosedJaxpr", core.Jaxpr))  # One class in later versions.
# Parameters that say how a kernel is compiled or laid out, not what it computes.
_ARRANGEMENT = {"compiler_params", "flat_arg_types", "flat_ret_ty"}
_LABELS = {"interpret", "debug", "debug_info"}


class Placed(NamedTuple):
    eqn: Eqn
    frames: tuple[Span, ...]


def _opened(jaxpr: Jaxpr) -> Jaxpr:
    return jaxpr if isinstance(jaxpr, core.Jaxpr) else jaxpr.jaxpr


def inner(params: Mapping[str, Any]) -> list[Jaxpr]:
    found = (x for v in params.values() for x in (v if isinstance(v, tuple | list) else (v,)))
    return [_opened(x) for x in found if isinstance(x, _JAXPRS)]


def frames_of(eqn: Eqn) -> tuple[Span, ...]:
    traceback = eqn.source_info.traceback
    return frames.user_spans(zip(*traceback.raw_frames(), strict=True)) if traceback else ()


def walk(params: Mapping[str, Any], outer: tuple[Span, ...] = ()) -> Iterator[Placed]:
    """Every equation, with its frames. A trace's own frames end where that trace began."""
    for jaxpr in inner(params):
        for eqn in jaxpr.eqns:
            here = frames_of(eqn) + outer
            yield Placed(eqn, here)
            yield from walk(eqn.params, here)


def is_eqn(value: object) -> bool:
    return isinstance(value, core.JaxprEqn)


def is_ref(value: object) -> bool:
    """Whether a value or an abstract value is a ref."""
    aval = getattr(value, "aval", value) if isinstance(value, core.Tracer) else value
    return isinstance(aval, AbstractRef | TransformedRef)


def array(aval: Any) -> Array:
    shape = tuple(n if isinstance(n, int) else -1 for n in getattr(aval, "shape", ()))
    return Array(str(getattr(aval, "dtype", "token")), shape, is_ref(aval))


def equation(eqn: Eqn) -> Equation:
    """An equation as plain data."""
    operands, results = (tuple(array(v.aval) for v in vs) for vs in (eqn.invars, eqn.outvars))
    params = {name: _plain(value) for name, value in eqn.params.items()}
    return Equation(eqn.primitive.name.removesuffix("_p"), operands, results, params)


def _plain(value: Any) -> Any:
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, tuple | list):
        return tuple(map(_plain, value))
    if isinstance(value, np.integer):
        return int(value)
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, _JAXPRS):
        return None
    if hasattr(value, "shape") and isinstance(getattr(value, "dtype", None), np.dtype | type):
        return Array(np.dtype(value.dtype).name, tuple(value.shape))
    return frames.definition(value) or str(value)


def fingerprint(value: Any, *, structure_only: bool = False) -> str:
    """Equal for equal traces, wherever their source lines are.

    With `structure_only`, compiler parameters and layouts are left out, functions go by name, and
    a ref counts as its number of bytes.
    """
    digest = hashlib.sha256()
    for token in _tokens(value, structure_only):
        digest.update(token if isinstance(token, bytes) else f"{token}\0".encode())
    return digest.hexdigest()


def _tokens(value: Any, loose: bool) -> Iterator[Any]:
    if isinstance(value, _JAXPRS):
        yield from _jaxpr_tokens(value, loose)
    elif isinstance(value, core.AbstractValue):
        if loose and is_ref(value) and isinstance(getattr(value, "dtype", None), np.dtype):
            yield "ref", math.prod(value.shape) * value.dtype.itemsize, value.memory_space
        else:
            yield repr(value).replace("~", "").replace(", weak_type=True", "")
    elif isinstance(value, Mapping):
        for key in sorted(value, key=str):
            if key not in _LABELS and not (loose and key in _ARRANGEMENT):
                yield key
                yield from _tokens(value[key], loose)
    elif isinstance(value, tuple | list):
        yield len(value)
        for item in value:
            yield from _tokens(item, loose)
    elif isinstance(value, np.ndarray | np.generic | jax.Array) and not is_traced(value):
        yield from (value.dtype, value.shape, np.asarray(value).tobytes())
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        yield type(value).__name__
        fields = dataclasses.fields(value)
        yield from _tokens({f.name: getattr(value, f.name, None) for f in fields}, loose)
    elif code := frames.code_of(value):
        # What a function does cannot be told from outside, so only it equals itself.
        yield code.co_qualname if loose or not frames.definition(value) else _serial(value)
    else:
        yield repr(value)


def _jaxpr_tokens(closed: Jaxpr, loose: bool) -> Iterator[Any]:
    jaxpr = _opened(closed)
    numbers: dict[Any, int] = {}

    def atoms(variables: Any) -> Iterator[Any]:
        for atom in variables:
            if isinstance(atom, core.Literal):
                yield from _tokens(np.asarray(atom.val, atom.aval.dtype), loose)
            else:
                yield numbers.setdefault(atom, len(numbers))
                yield from _tokens(atom.aval, loose)
        yield ";"

    yield from _tokens(list(getattr(closed, "consts", ())), loose)
    yield from atoms([*jaxpr.constvars, *jaxpr.invars])
    for eqn in jaxpr.eqns:
        yield eqn.primitive.name
        yield from atoms(eqn.invars)
        yield from _tokens(eqn.params, loose)
        yield from atoms(eqn.outvars)
    yield from atoms(jaxpr.outvars)


_functions: dict[int, object] = {}


def _serial(function: object) -> int:
    _functions[id(function)] = function  # Kept alive, so that its id is never used again.
    return id(function)


def is_traced(value: object) -> bool:
    return isinstance(value, core.Tracer)


def bind(eqn: Eqn, *operands: Any) -> list[Any]:
    """Apply an equation's primitive to other operands."""
    variables, results = list(map(twin, eqn.invars)), list(map(twin, eqn.outvars))
    single = eqn.replace(invars=variables, outvars=results)
    info = core.DebugInfo("pallas-fix", "equation", None, None)
    jaxpr = core.Jaxpr([], variables, results, [single], debug_info=info)
    return list(core.eval_jaxpr(jaxpr, [], *operands))


def calling(function: Callable[..., Any], operands: list[Any], results: list[Any]) -> Eqn:
    """An equation that computes the variables `results` by `function(*operands)`."""
    # Not `jit(function)` itself: JAX would skip a call that only returns its argument.
    pure = jax.jit(lambda *values: jax.lax.optimization_barrier(function(*values)))
    [call] = jax.make_jaxpr(pure)(*(atom.aval for atom in operands)).eqns
    return call.replace(invars=operands, outvars=results)


def twin(atom: Any) -> Any:
    """A new variable of the same type."""
    return core.Var(atom.aval)


StandIn = Callable[[Eqn], list[Eqn] | None]


def substitute(params: Mapping[str, Any], stand_in: StandIn) -> dict[str, Any]:
    """The parameters, with each equation replaced by those that `stand_in` gives for it."""

    def replaced(eqn: Eqn) -> list[Eqn]:
        if (eqns := stand_in(eqn)) is not None:
            return eqns
        return [eqn.replace(params=substitute(eqn.params, stand_in)) if inner(eqn.params) else eqn]

    def rewrite(value: Any) -> Any:
        if type(value) in (tuple, list):
            return type(value)(map(rewrite, value))
        if not isinstance(value, _JAXPRS):
            return value
        jaxpr = _opened(value)
        edited = jaxpr.replace(eqns=[new for eqn in jaxpr.eqns for new in replaced(eqn)])
        return edited if value is jaxpr else value.replace(jaxpr=edited)

    return {name: rewrite(value) for name, value in params.items()}
