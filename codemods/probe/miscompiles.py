"""Kernels that compile, and are known to compile to the wrong code."""

from collections.abc import Iterator

import jax

from .internals.launches import Call
from .locating import at
from .protocol import Backend, Refusal, Span


def as_refusal(call: Call) -> Refusal | None:
    """Where the kernel asks for what no release gives, so that its source must change."""
    for placed in call.equations:
        eqn = placed.eqn
        if eqn.primitive.name == "mul" and eqn.params.get("out_dtype") is not None:
            if any(atom.aval.dtype != eqn.outvars[0].aval.dtype for atom in eqn.invars):
                message = (
                    "the target accepts this, but ignores out_dtype and can give wrong results"
                )
                return at(Refusal("miscompile", message), placed)
    return None


def caveats(call: Call, backend: Backend) -> Iterator[tuple[Span, str]]:
    """Where the kernel is right and the installed JAX is not."""
    if backend != "triton" or jax.__version_info__ >= (0, 12):
        return
    for eqn, frames in call.equations:
        if eqn.primitive.name == "atomic_rmw" and eqn.params["atomic_type"].name == "ADD":
            added = eqn.outvars[0].aval
            if frames and added.shape and added.dtype.kind in "iu":
                yield (
                    frames[0],
                    f"JAX {jax.__version__} compiles an atomic_add of several integers as one of"
                    " floats, so a GPU gives wrong results. JAX 0.12 does not.",
                )
