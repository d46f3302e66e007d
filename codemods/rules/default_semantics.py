"""A Mosaic GPU kernel that compiles under Lane semantics, which were the default until JAX 0.11.

If Warpgroup semantics refuse a kernel that names neither, no other rule mends it, and it compiles
as it is under Lane, the edit names Lane.
"""

from collections.abc import Iterator

from ..source import kernels, names
from ..source.change import Change
from ..source.operation import operation_at
from .rule import Fault, Rewrite, Rule

_LANE = {"lowering_semantics": "plgpu.LoweringSemantics.Lane"}


def diagnose(fault: Fault) -> str | None:
    if "semantics" not in fault.launch.defaults:
        return None
    return "the kernel needs Lane semantics, and the default has been Warpgroup since JAX 0.11"


def rewrites(fault: Fault) -> Iterator[Rewrite]:
    launch = fault.launcher
    if not launch or launch.function != f"{names.PALLAS}.mosaic_gpu.kernel" or launch.has_stars:
        return
    if kernels.kernel_of(launch.module, launch.node).function is None:  # type: ignore[arg-type]
        return  # It launches whatever it is given, and other kernels may need Warpgroup.
    module, given = launch.module, launch.keywords.get("compiler_params")
    if given is None:
        params = "plgpu.CompilerParams({}={})".format(*next(iter(_LANE.items())))
        change = Change(
            module, launch.node, launch.call(add={"compiler_params": params}), before=""
        )
    else:
        call = operation_at(module, given)
        if (
            not call
            or call.name != "CompilerParams"
            or call.has_stars
            or _LANE.keys() & call.keywords.keys()
        ):
            return
        change = Change(module, given, call.call(add=_LANE), before="")
    yield Rewrite("pin", [change], structural=True, whole=True)


RULE = Rule(
    errors=(),
    diagnose=diagnose,
    rewrites=rewrites,
    strategies={"pin": "name Lane semantics, which it was written for"},
    order=100,  # After `refused`: it names a finding only if its edit stands.
)
