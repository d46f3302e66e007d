"""How a rule says what to write."""

import ast
from typing import NamedTuple

from .module import Module


class Change(NamedTuple):
    """Replace a node by a template.

    A template is Python source. In it, `module.quote(node)` stands for the user's own text, modules
    go by their usual aliases (`jnp`, `lax`, `pl`), and helpers by their names in the library.
    `helper[function]` is the helper, written for that one function. Parentheses, imports and free
    names are not the rule's concern.
    """

    module: Module
    node: ast.AST
    template: str  # Empty to remove a statement.
    # The two forms that must compute the same. By default: the node as it is, and the template.
    before: str | None = None  # Empty if there is nothing to compare.
    after: str | None = None
    above: bool = False  # Add the template as a statement above the node's, and replace nothing.
    verbatim: bool = False  # The template is plain text, such as part of an import.


class CannotEdit(Exception):
    """This change cannot be written here without a risk."""
