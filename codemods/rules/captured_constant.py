"""The kernel uses an array that was made outside it.

    The kernel function in the pallas_call ... captures constants [f32[128]]

No edit is made: the array must become an input, which changes the kernel's signature, its
`in_specs` and every call.
"""

import re

from .rule import Fault, Rule

_ERROR = r"captures (?:non-scalar array )?constants"


def diagnose(fault: Fault) -> str | None:
    found = re.search(rf"{_ERROR} \[(.*?\])\]", fault.message)
    return found and (
        f"the kernel `{fault.launch.name}` closes over arrays, and can only be given them:"
        f" {found[1]}"
    )


RULE = Rule(
    errors=(_ERROR,),
    diagnose=diagnose,
    advice=(
        "Pass each as an input with its own BlockSpec, or compute it in the kernel, as from"
        " lax.broadcasted_iota."
    ),
    order=15,
)
