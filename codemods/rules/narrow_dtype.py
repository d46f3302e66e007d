"""An operation that the target has, but not for 8- or 16-bit values, or for booleans.

    TPU:        Only vector<i16> and vector<i32> are supported / failed to legalize operation
    Mosaic GPU: Pointwise operations on 8-bit types are unsupported

The edit widens to 32 bits, operates, and narrows again, which wraps and rounds as the original
did. Unsigned integers stay unsigned, because division by zero depends on it. Where the compiler
folds a widened `maximum` back into the narrow one, the values are compared as float32.
"""

import ast
from collections.abc import Iterator

from ..source import facts, names
from ..source.change import Change
from ..source.operation import Operation
from . import dtypes, spelling
from .rule import Fault, Rewrite, Rule

_ORDERING = {"max", "min", "select_n", "clamp", "abs", "lt", "le", "gt", "ge", "eq", "ne", "sign"}
# Those whose further arguments are axes, shapes or exponents, and not operands.
_OF_ONE_ARRAY = {"reshape", "transpose", "roll", "tril", "triu", "integer_pow", "squeeze", "round"}
_OF_ONE_ARRAY |= {"broadcast_to", "expand_dims", "swapaxes", "repeat", "tile", "pad", "moveaxis"}
_OTHER_RULES = {"get", "swap", "masked_swap", "masked_load", "dot_general", "iota", "inline_mgpu"}
_OTHER_RULES |= {"conv_general_dilated", "argmax", "argmin", "concatenate"}


def _narrow(fault: Fault) -> list[str]:
    kinds = [x.dtype for x in (*fault.equation.operands, *fault.equation.results)]
    if fault.primitive in ("max", "min") and kinds[0] == "uint32":
        return kinds
    # A condition is a bool whatever the operands are, so it counts only when nothing else does.
    return [k for k in kinds if dtypes.is_narrow(k) and k != "bool"] or [
        k for k in fault.dtypes if k == "bool"
    ]


def diagnose(fault: Fault) -> str | None:
    is_missing = "Unimplemented primitive" in fault.message
    if is_missing or fault.primitive in _OTHER_RULES or fault.refusal.stage == "timeout":
        return None
    if not (kinds := _narrow(fault)) or any(x.is_ref for x in fault.equation.operands):
        return None
    if fault.primitive == "convert_element_type":
        return (
            f"{fault.hardware} cannot convert {fault.dtypes[0]} to"
            f" {fault.equation.results[0].dtype} here"
        )
    return f"{fault.hardware} has no `{fault.primitive}` for {kinds[0]}"


def rewrites(fault: Fault) -> Iterator[Rewrite]:
    dtype, operation = _narrow(fault)[0], fault.operation
    if template := _method(fault):
        changes = [[Change(fault.module, fault.node, template)]]
    elif operation is None or not operation.args or operation.has_stars:
        return
    else:
        templates = _through_helpers(fault, operation, dtype)
        changes = [
            *_plainly(fault, operation, dtype),
            *([operation.replaced_by(t)] for t in templates),
        ]
    yield from (Rewrite("widen", edit, ulps=int(dtypes.is_float(dtype))) for edit in changes)


def _method(fault: Fault) -> str | None:
    """For the spellings that have no function of the same arguments."""
    match fault.node:
        case ast.Attribute(value, "T"):
            return f"_op_widened[jnp.transpose]({fault.quote(value)})"
        case ast.Call(ast.Attribute(value, "reshape" | "transpose" as name), [_, *_] as args, []):
            if names.qualified(fault.module, value) is None:
                parts = (
                    f"*{fault.quote(a.value)}" if isinstance(a, ast.Starred) else fault.quote(a)
                    for a in args
                )
                shape = ", ".join(parts)
                shape = (
                    f"({shape},)"
                    if len(args) == 1 and shape[0] == "*"
                    else f"({shape})"
                    if len(args) > 1
                    else shape
                )
                return f"_op_widened[jnp.{name}]({fault.quote(value)}, {shape})"
        case ast.Call() if cast := facts.cast(fault.node):
            return f"_cast_in_steps({', '.join(map(fault.quote, cast))})"
        case ast.Subscript(value, index, ast.Load()):
            return (
                f"_op_widened[operator.getitem]({fault.quote(value)}, jnp.s_[{fault.quote(index)}])"
            )
    return None


def _through_helpers(fault: Fault, operation: Operation, dtype: str) -> Iterator[str]:
    is_of_one = operation.name in _OF_ONE_ARRAY or fault.primitive == "integer_pow"
    has_none = any(isinstance(arg, ast.Constant) and arg.value is None for arg in operation.args)
    is_ordering = fault.primitive in _ORDERING and not dtypes.is_float(dtype)
    if not (is_of_one or operation.keywords or has_none):
        if dtype == "uint32":
            helpers = ["_ordered_as_int32"]
        else:
            helpers = ["_in_float32" if dtypes.is_float(dtype) else "_in_32_bits"]
            helpers += ["_ordered_as_float32"] * is_ordering
        yield from (operation.call(helper, first=[operation.callee]) for helper in helpers)
    if dtypes.is_narrow(dtype):
        yield spelling.through(operation, "_op_widened")
        yield from [spelling.through(operation, "_op_as_float32")] * is_ordering


def _plainly(fault: Fault, operation: Operation, dtype: str) -> Iterator[list[Change]]:
    """The literal edit, if the operands can have no other dtype."""
    arrays = [arg for arg in operation.args if not _is_number(arg)]
    if dtypes.is_narrow(dtype) and not operation.keywords and operation.name not in _OF_ONE_ARRAY:
        if arrays and (pins := fault.pin(dict.fromkeys(arrays, dtype))) is not None:
            wrap = {x: f"{fault.quote(x)}.astype(jnp.{dtypes.wide(dtype)})" for x in arrays}
            template = operation.respelled(wrap)
            if not isinstance(operation.node, ast.Compare):
                template = f"({template}).astype({dtypes.spelled(dtype)})"
            yield [*pins, operation.replaced_by(template)]


def _is_number(node: ast.expr) -> bool:
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


RULE = Rule(
    errors=(
        r"Only vector<i16> and vector<i32> are supported",
        r"failed to legalize operation '(arith|math)\.",
        "Pointwise operations on 8-bit types",
        "Packed 8-bit integer ALU",
        "Target does not support this comparison",
        "i1 reshape is unsupported",
    ),
    diagnose=diagnose,
    rewrites=rewrites,
    strategies={"widen": "widen to 32 bits, operate, and narrow again"},
    order=40,
)
