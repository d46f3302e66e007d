"""A primitive that the target does not lower at all.

    Unimplemented primitive in Pallas ... lowering: cumsum

Where it can be made of primitives that the target has, a short function does that: scans by
log-step shifts, `prod` by halves, `top_k` by repeated maxima, `argmax` by comparing, `any` and
`all` as a maximum, and `floor`, `ceil`, `round`, `isfinite`, `expm1` and bit counts by arithmetic.

Integer results are exact. Float sums and products are added up in another order, so they are close.

`sort` is left alone: a sorting network would be long, slow to compile, and yours to design.
"""

import re
from collections.abc import Iterator

from .rule import Fault, Rewrite, Rule

_SCANS = {"cumsum": "add", "cumprod": "multiply", "cummax": "maximum", "cummin": "minimum"}
# By function: its helper, and how differently that may round.
_HELPERS = {
    **{name: (f"_{name}", 0) for name in ("any", "all", "floor", "ceil", "round", "isfinite")},
    **{name: (f"_{name}", 0) for name in ("top_k", "population_count", "clz")},
    "is_finite": ("_isfinite", 0),
    "rint": ("_round", 0),
    "prod": ("_prod", 1),
    "expm1": ("_expm1", 4),
    "pow": ("_negative_power", 2),
    "power": ("_negative_power", 2),
}
# Primitives that lower for some dtypes or arguments, and are emulated for the rest.
_PARTLY_MISSING = {"top_k", "population_count", "clz", "integer_pow"}
_WORK = {
    "_scan": "it does n log n work for a scan of n",
    "_top_k": "it makes k passes over the values, so it suits small k",
}


def diagnose(fault: Fault) -> str | None:
    if re.search("Unimplemented primitive|No layout inference rule", fault.message):
        return f"{fault.hardware} has no `{fault.primitive}`"
    if fault.primitive in _PARTLY_MISSING and fault.equation.params.get("y", -1) < 0:
        return f"{fault.hardware} has no such `{fault.primitive}` for {fault.dtypes[0]}"
    return None


def rewrites(fault: Fault) -> Iterator[Rewrite]:
    operation = fault.operation
    if operation is None or not operation.function.startswith(("jax.", "operator.")):
        return
    name, first = operation.name, []
    if name in _SCANS:
        helper, ulps = "_scan", int(name in ("cumsum", "cumprod"))
        first = [f"jnp.{_SCANS[name]}", operation.callee]
    elif name in ("argmax", "argmin"):
        helper, ulps, first = "_index_of", 0, [f"jnp.{name[3:]}"]
    elif name in _HELPERS:
        helper, ulps = _HELPERS[name]
    else:
        return
    change = operation.replaced_by(operation.call(helper, first=first))
    yield Rewrite("emulate", [change], ulps=ulps, warning=_WORK.get(helper, ""))


RULE = Rule(
    errors=("Unimplemented primitive in Pallas", "Pallas top_k"),
    diagnose=diagnose,
    rewrites=rewrites,
    strategies={"emulate": "make it of primitives that the target has"},
    advice=(
        "Compute it outside the kernel, where XLA has it, or write it with operations that lower."
    ),
    order=35,
)
