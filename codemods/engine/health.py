"""Tries a target on kernels that are known to be sound."""

import os

from ..probe.protocol import Driver, Environment, Request
from ..targets import Target
from .run import EXTRAS
from .workers import Pool

_SAMPLES = os.path.join(os.path.dirname(os.path.dirname(__file__)), "probe", "samples.py")
_SECONDS = 120
_PACKAGES = {
    "tpu": "'jax[tpu]=={jax}'",
    "gpu": (
        "jax-cuda13-plugin=={jaxlib} jax-cuda13-pjrt=={jaxlib} nvidia-cuda-nvcc nvidia-cuda-runtime"
    ),
}


def examine(pool: Pool, target: Target, environment: Environment) -> tuple[bool, str]:
    """Whether the target works here, and how far, in words."""
    backends = ["tpu"] if target.platform == "tpu" else ["triton"]
    backends += ["mosaic_gpu"] * (target.platform == "gpu" and target.compute_capability != "8.0")
    expression = ", ".join(f"{backend}(float32[8, 128])" for backend in backends)
    request = Request(
        Driver("entry", (_SAMPLES, expression), ""), target.name, os.sep, reference={}
    )
    response = pool.ask(request, _SECONDS, lambda activity: None, {})
    troubles = [failure.message for failure in response.failures]
    troubles += [
        x.refusal.message if x.refusal else x.reason
        for x in response.launches
        if x.refusal or x.reason
    ]
    if troubles:
        return False, f"broken: {troubles[0]}"
    words = ", ".join(f"{launch.status} ({launch.backend})" for launch in response.launches)
    if target.platform not in environment.compilers:
        install = _PACKAGES[target.platform].format_map(environment.packages)
        words += f"; to compile, add the `{EXTRAS[target.platform]}` extra: pip install {install}"
    return True, words
