"""A TPU accumulator ref that is narrower than 32 bits.

    Acc ref dtype must be float32 or int32

The edit widens the accumulator, and casts what is popped from it back to the declared dtype. No
interpreter runs accumulator refs, so it stays a suggestion unless you pass --allow-unproved.
"""

import ast
import re
from collections.abc import Iterator

from ..source import facts, kernels, names
from ..source.change import CannotEdit, Change
from . import dtypes
from .rule import Fault, Rewrite, Rule

_ERROR = r"Acc ref dtype must be float32 or int32, got (?:<class ')?(?:[\w.]+\.)?(\w+)"


def diagnose(fault: Fault) -> str | None:
    found = re.search(_ERROR, fault.message)
    return found and f"the TPU accumulates in float32 or int32 only, and this ref is {found[1]}"


def rewrites(fault: Fault) -> Iterator[Rewrite]:
    module, found = fault.module, re.search(_ERROR, fault.message)
    dtype = facts.argument(fault.node, 1, "dtype") if isinstance(fault.node, ast.Call) else None
    if found is None or dtype is None:
        return
    mentions = kernels.mentions_of(module, re.compile(r"matmul_pop\b|ACC\b"))
    named = [(names.qualified(module, node) or "", module.parent(node)) for node in mentions]
    declarations = [call for name, call in named if name.endswith(".tpu.ACC")]
    pops = [call for name, call in named if name.endswith(".tpu.matmul_pop")]
    literal = facts.literal_dtype(module, dtype)
    if len(declarations) != 1 or not pops or not literal:
        raise CannotEdit("the source does not show which results come from this accumulator")
    changes = [Change(module, dtype, f"jnp.{dtypes.wide(literal)}", before="")]
    changes += [
        Change(module, pop, f"{module.quote(pop)}.astype(jnp.{literal})", before="") for pop in pops
    ]
    yield Rewrite("widen", changes)


RULE = Rule(
    errors=("Acc ref dtype must be",),
    diagnose=diagnose,
    rewrites=rewrites,
    strategies={"widen": "accumulate in 32 bits, and cast what is popped"},
    advice="Declare it float32 or int32, and cast the result of matmul_pop.",
    order=20,
)
