"""A masked store of 8- or 16-bit data, which the TPU does not have.

    masked swap with non-32-bit data

The edit reads the old contents, selects by the mask, and stores the whole block.
"""

import ast
from collections.abc import Iterator

from ..source import facts, names
from ..source.change import Change
from .rule import Fault, Rewrite, Rule

_ERROR = "masked swap with non-32-bit data"


def diagnose(fault: Fault) -> str | None:
    if _ERROR not in fault.message:
        return None
    return f"the TPU can mask only stores of 32-bit data, and this ref holds {fault.dtypes[0]}"


def rewrites(fault: Fault) -> Iterator[Rewrite]:
    operation, module, quote = fault.operation, fault.module, fault.quote
    if operation is None or operation.function != f"{names.PALLAS}.tpu.store":
        return
    ref, value, mask = (
        operation.argument(0, "ref"),
        operation.argument(1, "val"),
        operation.keywords.get("mask"),
    )
    statement = module.parent(fault.node)
    is_inline = isinstance(statement, ast.Expr) and ref and facts.is_pure(module, ref)
    if ref and value and mask and is_inline and _is_never_none(fault, mask):
        match ref:
            case ast.Subscript(ast.Attribute(whole, "at"), index):
                block = f"{quote(whole)}[{quote(index)}]"
            case _:
                block = f"{quote(ref)}[...]"
        template = f"{block} = jnp.where({quote(mask)}, {quote(value)}, {block})"
        yield Rewrite("select", [Change(module, statement, template)], stacks=True)
    yield Rewrite("select", [operation.replaced_by(operation.call("_store_masked"))], stacks=True)


def _is_never_none(fault: Fault, mask: ast.expr) -> bool:
    return isinstance(names.followed(fault.module, mask), ast.Compare) or facts.is_array(
        fault.module, mask
    )


RULE = Rule(
    errors=(_ERROR,),
    diagnose=diagnose,
    rewrites=rewrites,
    strategies={"select": "select between the new and the old contents, and store them all"},
    order=20,
)
