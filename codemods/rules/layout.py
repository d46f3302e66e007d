"""A value or an access that the target cannot lay out in its registers.

    TPU:        Invalid relayout / unsupported shape cast / cannot statically prove that index ...
    Mosaic GPU: Failed to infer a possible set of layouts / must have a number of elements that ...

No edit is made: the cure is another shape or another layout, which is a matter of design.
"""

import re

from .rule import Fault, Rule

_ERROR = (
    r"(?i)(infer|invalid|unsupported|mismatch|unexpected).{0,40}layout|layout mismatch|shape cast"
    r"|statically prove|multiple of (128|byte size)|Unaligned|aligned to tiling"
)


def diagnose(fault: Fault) -> str | None:
    if not re.search(_ERROR, fault.message):
        return None
    arrays = [x for x in (*fault.equation.operands[:1], *fault.equation.results[:1]) if x.shape]
    what = f"`{fault.primitive}` from {' to '.join(map(str, arrays))}" if arrays else "this kernel"
    if fault.backend == "tpu":
        return (
            f"the TPU keeps the last two axes in tiles of 8 by 128, and cannot fit {what} to them"
        )
    return f"{fault.hardware} spreads each value over 128 threads, and finds no layout for {what}"


RULE = Rule(
    errors=(_ERROR,),
    diagnose=diagnose,
    advice=(
        "On a TPU, keep the last two axes whole and multiples of 8 and 128, and mark aligned"
        " indices with pl.multiple_of. On Mosaic GPU, use multiples of 128 elements, keep"
        " booleans out of refs, and name layouts with plgpu.layout_cast."
    ),
    order=90,
)
