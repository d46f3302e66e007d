"""Runs launches on the CPU, in whichever of JAX's interpreters can, and is known to be right."""

import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax._src import core, dispatch
from jax._src.interpreters import mlir
from jax._src.pallas import primitives

from . import jaxprs
from .launches import Call

Run = Callable[[Sequence[np.ndarray]], list[np.ndarray]]
# Without this, XLA skips the rounding between two narrow float operations.
_STRICT = {"xla_allow_excess_precision": False}
# Expressions are small and run a few times each, so compiling them is most of the work.
_QUICK = {"xla_backend_optimization_level": 0, "xla_llvm_disable_expensive_passes": True}
# What each interpreter runs without complaint, but wrongly.
_WRONG_IN = {
    "the generic interpreter": ("atomic_rmw", "atomic_cas", "atomic_store"),
    "the TPU interpreter": ("prng_random_bits", "prng_seed"),
    "the Mosaic GPU interpreter": ("program_id",),
}
SLOWEST_RUN = 10**11  # In `interpreted_bytes`, which makes about ten seconds.
_NO_OPS = {"commit_smem"}
_IDENTITIES = {"layout_cast"}


def _portable(call: Call) -> Call:
    """The launch without those Mosaic GPU primitives that only have a trivial meaning."""
    if call.backend != "mosaic-gpu":
        return call
    axes = [name for mesh in call.kernel_meshes for name in mesh.shape]

    def stand_in(eqn: Any) -> list[Any] | None:
        name = eqn.primitive.name
        if name in _NO_OPS:
            return []
        if name in _IDENTITIES:
            return [jaxprs.calling(lambda value: value, eqn.invars, eqn.outvars)]
        if name == "axis_index" and eqn.params["axis_name"] in axes:
            params = {"axis": axes.index(eqn.params["axis_name"])}
            return [eqn.replace(primitive=primitives.program_id_p, params=params, effects=set())]
        return None

    return call.substituted(stand_in)


def runnable(call: Call) -> Call | None:
    """A form of the launch that the generic interpreter runs, or None."""
    if call.interpreted_bytes > SLOWEST_RUN:
        return None
    try:
        portable = _portable(call)
        trace = jax.jit(lambda *operands: portable.bind(*operands, interpret=True))
        if not call.mesh:
            trace.lower(*call.shapes())
        elif not all(_lowers(eqn) for eqn, _ in portable.equations):
            return None
    except Exception:
        return None
    return portable


def _lowers(eqn: Any) -> bool:
    """A guess, for launches that cannot be lowered apart from their `shard_map`."""
    primitive = eqn.primitive
    is_known = primitive in mlir._lowerings or primitive in mlir._platform_specific_lowerings["cpu"]
    is_plain = primitive.name in {"get", "swap", "program_id", "num_programs"}
    return is_plain or (is_known and "dma" not in primitive.name and "sema" not in primitive.name)


def interpreters(call: Call, backend: str) -> Iterator[Callable[[Call], Run]]:
    """Ways to run the launch, fastest first."""
    used = {eqn.primitive.name for eqn, _ in call.equations}
    ways = {"the generic interpreter": _generic}
    if backend == "tpu":
        ways["the TPU interpreter"] = _tpu
    elif backend == "mosaic-gpu":
        ways["the Mosaic GPU interpreter"] = _gpu
    return (way for name, way in ways.items() if used.isdisjoint(_WRONG_IN[name]))


def _runner(call: Call, mode: Any, reset: Callable[[], None] = lambda: None) -> Run:
    function = jax.jit(functools.partial(call.bind, interpret=mode), compiler_options=_STRICT)

    def run(operands: Sequence[np.ndarray]) -> list[np.ndarray]:
        try:
            with call.settings():
                return [np.asarray(output) for output in function(*operands)]
        except Exception:
            with contextlib.suppress(Exception):
                jax.effects_barrier()
            dispatch.runtime_tokens.clear()  # Or every later run would fail as this one did.
            reset()
            raise

    return run


def _generic(call: Call) -> Run:
    return _runner(_portable(call), True)


def _tpu(call: Call) -> Run:
    tpu = importlib.import_module("jax.experimental.pallas.tpu")
    return _runner(call, tpu.InterpretParams(), tpu.reset_tpu_interpret_mode_state)


def _gpu(call: Call) -> Run:
    from jax._src.pallas.mosaic_gpu.interpret import gpu_callbacks, params

    return _runner(call, params.InterpretGPUParams(), gpu_callbacks.reset_gpu_interpret_mode_state)


def runner(trace: Any) -> Run:
    """Runs the trace of an expression."""
    function = jax.jit(core.jaxpr_as_fun(trace), compiler_options=_STRICT | _QUICK)
    return lambda operands: [np.asarray(result) for result in function(*operands)]
