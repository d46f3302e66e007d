"""A float16 ref, which the TPU cannot load or store.

    Invalid vector type for load / Unsupported type in mosaic dialect: 'f16'

No rewrite inside the kernel is known. A cast at the launch would compile, but it adds a pass over
the array and changes the memory traffic that the kernel was written to save, so that is left
to you.
"""

from .rule import Fault, Rule


def diagnose(fault: Fault) -> str | None:
    halves = [whole for whole, _ in fault.launch.blocks if whole.dtype == "float16"]
    is_access = fault.primitive in ("get", "swap", "") and "f16" in fault.message.replace(
        "bf16", ""
    )
    is_access |= fault.primitive in ("get", "swap") and fault.dtypes[0] == "float16"
    if fault.backend != "tpu" or not is_access:
        return None
    which = f": {', '.join(map(str, halves))}" if halves else ""
    return f"{fault.target} cannot load or store float16{which}"


RULE = Rule(
    errors=(r"Unsupported type in mosaic dialect: 'f16'", r"Invalid vector type for (load|store)"),
    diagnose=diagnose,
    advice="Keep the array in bfloat16 or float32, or cast it before the launch and after it.",
    order=15,
)
