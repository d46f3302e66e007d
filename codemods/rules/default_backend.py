"""A `pallas_call` that names no GPU backend, on a JAX whose default is Mosaic GPU.

The default was Triton until JAX 0.8, became Mosaic GPU in 0.9, and is Triton again in 0.12. A
kernel written for Triton is then refused in words that have nothing to do with the cause.

If Mosaic GPU refuses such a kernel, the edit names Triton. That rules the TPU out, so it is not
made if a TPU is among the targets that you named, or the file imports another backend.
"""

from collections.abc import Iterator

from ..source import names
from ..source.change import Change
from ..source.operation import Operation
from ..targets import TARGETS
from . import drift
from .rule import Fault, Rewrite, Rule


def _launch(fault: Fault) -> Operation | None:
    launch = fault.launcher
    if (
        not launch
        or launch.name != "pallas_call"
        or launch.has_stars
        or "compiler_params" in launch.keywords
    ):
        return None
    imported = {
        b
        for b in ("tpu", "mosaic_gpu", "triton")
        if names.imports(launch.module, f"{names.PALLAS}.{b}")
    }
    platforms = {TARGETS[target].platform for target in fault.project.targets}
    return launch if platforms == {"gpu"} and imported <= {"triton"} else None


def diagnose(fault: Fault) -> str | None:
    if "backend" not in fault.launch.defaults or _launch(fault) is None:
        return None
    return (
        "the launch names no backend, so this JAX gives it to Mosaic GPU, where it used to go to"
        " Triton"
    )


def rewrites(fault: Fault) -> Iterator[Rewrite]:
    if launch := _launch(fault):
        drift.require(fault.project, "pltriton.CompilerParams", "0.6.2")
        template = launch.call(add={"compiler_params": "pltriton.CompilerParams()"})
        yield Rewrite(
            "pin", [Change(launch.module, launch.node, template, before="")], structural=True
        )


RULE = Rule(
    errors=(r"Using ``pl\.pallas_call`` for Mosaic GPU kernels",),
    diagnose=diagnose,
    rewrites=rewrites,
    strategies={"pin": "name Triton, the backend that it was written for"},
    order=2,
)
