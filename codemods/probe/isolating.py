"""Places a refusal that names no source, by compiling the kernel's equations one at a time."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl

from . import locating
from .compilers import CannotReplay
from .internals import jaxprs
from .internals.launches import Call
from .protocol import Refusal

_MOST_TRIED = 40
_HARMLESS = {"broadcast_in_dim", "program_id", "num_programs", "axis_index"}


def place(refusal: Refusal, call: Call, verdict: Callable[[Call], Refusal | None]) -> Refusal:
    """The refusal at the first equation that is refused alone, and in the same words."""

    def is_refused_alike(eqn: jaxprs.Eqn) -> bool:
        try:
            with call.settings():
                found = verdict(_kernel_of(eqn, call))
        except Exception:  # It cannot be a kernel of its own.
            return False
        return found is not None and _gist(found) == _gist(refusal)

    [harmless] = jax.make_jaxpr(jax.lax.neg)(jax.ShapeDtypeStruct((8, 128), "float32")).eqns
    if is_refused_alike(harmless):
        raise CannotReplay(f"the compiler refuses even a trivial kernel: {refusal.message}")
    culprit = next((placed for placed in _suspects(call) if is_refused_alike(placed.eqn)), None)
    return locating.at(refusal, culprit) if culprit else refusal


def _gist(refusal: Refusal) -> tuple[str, str]:
    return refusal.stage, re.sub(r"\d+", "", refusal.message)[:60]


def _suspects(call: Call) -> list[jaxprs.Placed]:
    distinct: dict[str, jaxprs.Placed] = {}
    for placed in call.equations:
        eqn = placed.eqn
        is_array_op = eqn.outvars and any(v.aval.shape for v in eqn.invars or eqn.outvars)
        if is_array_op and not eqn.effects and not jaxprs.inner(eqn.params):
            if eqn.primitive.name not in _HARMLESS and placed.frames:
                distinct.setdefault(str(jaxprs.equation(eqn)), placed)
    suspects = sorted(distinct.values(), key=lambda p: p.eqn.primitive.name != "dot_general")
    return suspects[:_MOST_TRIED]


def _kernel_of(eqn: jaxprs.Eqn, call: Call) -> Call:
    def stored(aval: Any) -> Any:  # Mosaic GPU keeps no booleans in memory.
        return aval.update(dtype=np.dtype("int32")) if aval.dtype == bool else aval

    def load(ref: Any, aval: Any) -> Any:
        return ref[...] != 0 if aval.dtype == bool else ref[...]

    arrays = [atom.aval for atom in eqn.invars if atom.aval.shape]
    inputs = list(map(stored, arrays))
    outputs = [jax.ShapeDtypeStruct(v.aval.shape, stored(v.aval).dtype) for v in eqn.outvars]

    def kernel(*refs: Any) -> None:
        loads = map(load, refs, arrays)
        operands = [
            next(loads) if atom.aval.shape else atom.aval.dtype.type(getattr(atom, "val", 1))
            for atom in eqn.invars
        ]
        for ref, result in zip(refs[len(inputs) :], jaxprs.bind(eqn, *operands), strict=True):
            ref[...] = jnp.where(result, 1, 0) if result.dtype == bool else result

    params = call.params["compiler_params"]
    if call.backend == "mosaic-gpu":
        from jax.experimental.pallas import mosaic_gpu

        semantics = getattr(params, "lowering_semantics", None)
        params = semantics and mosaic_gpu.CompilerParams(lowering_semantics=semantics)
        launch = mosaic_gpu.kernel(kernel, out_type=outputs, compiler_params=params)
    else:
        params = params if call.backend == "triton" else None
        launch = pl.pallas_call(kernel, out_shape=outputs, compiler_params=params)
    traced = jaxprs.walk({"jaxpr": jax.make_jaxpr(launch)(*inputs)})
    found = next(eqn for eqn, _ in traced if "interpret" in eqn.params)
    return dataclasses.replace(
        call, primitive=found.primitive, params=found.params, inputs=tuple(inputs), mesh=()
    )
