"""What a rule is: it sees the facts about a fault, and gives rewrites, best first."""

import ast
import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from ..probe.protocol import Backend, Equation, Launch, Refusal, Span
from ..source import facts
from ..source.change import Change
from ..source.module import Module
from ..source.operation import Operation, operation_at
from .library import LIBRARY

Version = tuple[int, ...]
NEEDS_DRIVER = "run without --static, and with a driver, to mend it"


@functools.cache
def version(text: str) -> Version:
    numbers = [*map(int, re.findall(r"\d+", re.split(r"[^\d.]", text)[0])), 0, 0, 0]
    return tuple(numbers[:3])


class Project(NamedTuple):
    """What holds for the whole run."""

    targets: tuple[str, ...]  # Those that the user named, if any.
    jax: Version  # The installed one.
    min_jax: Version  # The oldest that the project supports.
    assume_dtypes: bool


class Fault(NamedTuple):
    """A refusal at a node of the source."""

    project: Project
    module: Module
    node: ast.AST
    refusal: Refusal
    launch: Launch
    target: str
    # Another traced span, as it is in the current text. None in a file that must not be edited.
    locate: Callable[[Span], tuple[Module, Span] | None]

    def node_at(self, span: Span) -> tuple[Module, ast.AST] | None:
        found = self.locate(span)
        node = found and found[0].node_at(found[1])
        return (found[0], node) if found and node else None

    @property
    def launcher(self) -> Operation | None:
        """The call that built the launch, such as `pl.pallas_call(...)`."""
        found = self.node_at(self.launch.callers[0]) if self.launch.callers else None
        return found and operation_at(*found)

    @property
    def message(self) -> str:
        return self.refusal.message

    @property
    def equation(self) -> Equation:
        return self.refusal.equation or Equation("", (), (), {})

    @property
    def primitive(self) -> str:
        return self.equation.primitive

    @property
    def dtypes(self) -> list[str]:
        """Of the equation's operands."""
        return [operand.dtype for operand in self.equation.operands]

    @property
    def backend(self) -> Backend:
        return self.launch.backend

    @property
    def hardware(self) -> str:
        """The backend, as the subject of a sentence."""
        return {"tpu": "the TPU compiler", "triton": "Triton", "mosaic-gpu": "Mosaic GPU"}[
            self.backend
        ]

    @property
    def operation(self) -> Operation | None:
        return operation_at(self.module, self.node)

    def quote(self, node: ast.AST) -> str:
        return self.module.quote(node)

    def pin(self, dtypes: Mapping[ast.expr, str]) -> list[Change] | None:
        """The changes, if any, after which these operands can have no other dtypes.

        None if they cannot be pinned: the edit must then be generic, or guarded.
        """
        free = {x: d for x, d in dtypes.items() if facts.pinned_dtype(self.module, x) != d}
        if not free:
            return []
        around = self.module.ancestors(self.node)
        inside = (
            around[: around.index(self.module.statement(self.node))]
            if isinstance(self.node, ast.expr)
            else []
        )
        is_conditional = any(isinstance(n, _OWN_CONTROL_FLOW) for n in inside)
        if not self.project.assume_dtypes or is_conditional:
            return None
        if not all(facts.is_pure(self.module, operand) for operand in free):
            return None
        tests = (f"{self.quote(_typed_like(x))}.dtype == jnp.{dtype}" for x, dtype in free.items())
        return [Change(self.module, self.node, f"assert {' and '.join(tests)}", above=True)]


_OWN_CONTROL_FLOW = (ast.Lambda, ast.IfExp, ast.BoolOp, ast.GeneratorExp, ast.ListComp)


def _typed_like(operand: ast.expr) -> ast.expr:
    """`x_ref` for `x_ref[...]`: asking it for the dtype loads nothing."""
    match operand:
        case ast.Subscript(ref, ast.Constant(value=value)) if value is ...:
            return ref
    return operand


class Rewrite(NamedTuple):
    strategy: str
    changes: Sequence[Change]
    ulps: int = 0  # How differently it may round. With 0, every bit must stay.
    # How the original is read if it has no runnable meaning, in words and as changes to it.
    model: str = ""
    reading: Sequence[Change] = ()
    changes_results: bool = False  # Only ever on request.
    structural: bool = False  # It changes how the kernel is arranged, and no equation.
    unconditional: bool = False  # It holds for every operand, so it needs no driver.
    stacks: bool = False  # What it writes may be refused in turn, for another rule to mend.
    whole: bool = False  # It is worth keeping only if the kernel then compiles.
    refused_on: tuple[str, ...] = ()  # Targets known to lower it, and then refuse it.
    warning: str = ""
    if_wraps: str = ""  # A warning for when an integer product wraps; `{}` is an example.
    # For a change to a declaration: where kernels use what it declares.
    used_at: Sequence[tuple[Module, ast.AST]] = ()
    helpers: Mapping[str, str] = LIBRARY


class Use(NamedTuple):
    """A fault that the source alone shows."""

    node: ast.AST
    cause: str
    rewrites: Callable[[], Iterable[Rewrite]] = tuple  # The first that can be written is taken.
    advice: str = ""
    deprecated: bool = False  # It still works.


class Rule(NamedTuple):
    """A rule's name is its file's, and its file's docstring is what `explain` prints."""

    errors: tuple[str, ...]  # Patterns that tell its errors in pasted text.
    # The cause in plain words, or None if the fault is not this rule's.
    diagnose: Callable[[Fault], str | None] = lambda fault: None
    rewrites: Callable[[Fault], Iterable[Rewrite]] = lambda fault: ()
    strategies: Mapping[str, str] = {}
    advice: str = ""  # What the author can do when no rewrite holds.
    # Faults that need no driver to be found, and those that are looked for only without one.
    scan: Callable[[Module, Project], Iterable[Use]] = lambda module, project: ()
    proves: Callable[[Module, Project], Iterable[Use]] = lambda module, project: ()
    order: int = 50  # Among the rules that claim one fault, the lowest goes first.
    name: str = ""
    text: str = ""
