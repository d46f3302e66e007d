"""A refusal that no other rule knows.

It is reported with its place and the compiler's words, and nothing is edited. A compiler that
crashes, or does not finish in the time limit, is reported the same way.
"""

from .rule import Fault, Rule


def diagnose(fault: Fault) -> str:
    what = fault.primitive or "this kernel"
    if operands := [str(operand) for operand in fault.equation.operands if operand.shape]:
        what += f" of {' and '.join(operands[:3])}"
    match fault.refusal.stage:
        case "trace":
            return "JAX raises an error while tracing this"
        case "crash":
            return f"{fault.hardware} crashes on {what}"
        case "timeout":
            return f"{fault.hardware} did not finish compiling {what}"
    return f"{fault.hardware} refuses {what}"


RULE = Rule(errors=(), diagnose=diagnose, order=99)
