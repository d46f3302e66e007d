"""The kernel's blocks and scratch do not fit in on-chip memory.

    Ran out of memory in memory space vmem / exceeded scoped vmem limit
    Mosaic GPU kernel exceeds available shared memory

No edit is made: which blocks to shrink is a decision about speed.
"""

import math
import re

from ..probe.protocol import Array
from . import dtypes
from .rule import Fault, Rule

_ERROR = (
    r"(?i)RESOURCE_EXHAUSTED|out of memory|vmem limit|exceeds available shared memory"
    r"|shared memory (size )?limit"
)


def _mebibytes(array: Array) -> float:
    return math.prod(array.shape) * max(dtypes.bits(array.dtype), 8) / 8 / 2**20


def diagnose(fault: Fault) -> str | None:
    if not re.search(_ERROR, fault.message):
        return None
    memory = (
        "VMEM" if fault.backend == "tpu" and "vmem" in fault.message.lower() else "on-chip memory"
    )
    cause = f"the kernel does not fit in {fault.target}'s {memory}"
    if not (blocks := [block for _, block in fault.launch.blocks]) or fault.backend == "mosaic-gpu":
        return cause
    largest, total = max(blocks, key=_mebibytes), sum(map(_mebibytes, blocks))
    return (
        f"{cause}: its blocks take {total:.3g} MiB, twice that when pipelined, before scratch and"
        f" temporaries; the largest is {largest} at {_mebibytes(largest):.3g} MiB"
    )


RULE = Rule(
    errors=(_ERROR,),
    diagnose=diagnose,
    advice=(
        "Use smaller blocks over a larger grid, or less scratch. On a TPU,"
        " pltpu.CompilerParams(vmem_limit_bytes=...) raises the limit up to the chip's size."
    ),
    order=5,
)
