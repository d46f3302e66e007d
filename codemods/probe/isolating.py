"""Places a refusal that names no source, by compiling the kernel's equations one at a time."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import jax
from jax.experimental import pallas as pl

from . import locating
from .internals import jaxprs
from .internals.launches import Call
from .protocol import Refusal

_MOST_TRIED = 40
_HARMLESS = {"broadcast_in_dim", "iota", "program_id", "num_programs", "axis_index"}


def place(refusal: Refusal, call: Call, verdict: Callable[[Call], Refusal | None]) -> Refusal:
    """The refusal at the first equation that is refused alone, and in the same words."""
    for placed, alone in _alone(call):
        found = verdict(alone)
        if found is not None and (found.stage, found.message) == (refusal.stage, refusal.message):
            return locating.at(refusal, placed)
    return refusal


def _alone(call: Call) -> Iterator[tuple[jaxprs.Placed, Call]]:
    distinct: dict[str, jaxprs.Placed] = {}
    for placed in call.equations:
        eqn = placed.eqn
        is_array_op = bool(eqn.invars and eqn.outvars and eqn.invars[0].aval.shape)
        if is_array_op and not eqn.effects and not jaxprs.inner(eqn.params):
            if eqn.primitive.name not in _HARMLESS and placed.frames:
                distinct.setdefault(str(jaxprs.equation(eqn)), placed)
    suspects = sorted(distinct.values(), key=lambda p: p.eqn.primitive.name != "dot_general")
    for placed in suspects[:_MOST_TRIED]:
        try:
            with call.settings():
                yield placed, _kernel_of(placed.eqn, call)
        except Exception:
            continue


def _kernel_of(eqn: jaxprs.Eqn, call: Call) -> Call:
    inputs = [atom.aval for atom in eqn.invars if atom.aval.shape]
    outputs = [jax.ShapeDtypeStruct(v.aval.shape, v.aval.dtype) for v in eqn.outvars]

    def kernel(*refs: Any) -> None:
        loads = (ref[...] for ref in refs)
        operands = [
            next(loads) if atom.aval.shape else atom.aval.dtype.type(getattr(atom, "val", 1))
            for atom in eqn.invars
        ]
        for ref, result in zip(refs[len(inputs) :], jaxprs.bind(eqn, *operands), strict=True):
            ref[...] = result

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
