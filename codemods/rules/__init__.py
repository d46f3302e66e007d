"""One file per refusal: what it matches, why it happens, and its rewrites.

Every module here that defines `RULE` is a rule. The rest is what rules share.
"""

import functools
import importlib
import os

from .rule import Rule


@functools.cache
def all_rules() -> dict[str, Rule]:
    """By name, in the order in which they are tried."""
    files = sorted(name[:-3] for name in os.listdir(__path__[0]) if name.endswith(".py"))
    modules = [importlib.import_module(f".{name}", __name__) for name in files if name[0] != "_"]
    rules = [
        module.RULE._replace(name=name.replace("_", "-"), text=(module.__doc__ or "").strip())
        for module in modules
        if hasattr(module, "RULE")
        for name in [module.__name__.rpartition(".")[2]]
    ]
    return {rule.name: rule for rule in sorted(rules, key=lambda rule: rule.order)}
