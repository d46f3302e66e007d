"""A Mosaic GPU kernel that is launched with `pl.pallas_call`, which JAX 0.11.2 gave up.

    AssertionError, with no message

No edit is made: `plgpu.kernel` has no BlockSpecs, so the kernel must move its own blocks, as with
`plgpu.emit_pipeline`.
"""

from .rule import Fault, Rule, version


def diagnose(fault: Fault) -> str | None:
    if fault.backend != "mosaic-gpu" or fault.project.jax < version("0.11.2"):
        return None
    launch = fault.launcher
    if not launch or launch.name != "pallas_call" or fault.refusal.stage == "trace":
        return None
    return "pl.pallas_call has launched no Mosaic GPU kernels since JAX 0.11.2"


RULE = Rule(
    errors=(r"pallas_call.*plgpu\.CompilerParams.*AssertionError",),
    diagnose=diagnose,
    advice="Launch it with plgpu.kernel, and move its BlockSpecs into plgpu.emit_pipeline.",
    order=3,
)
