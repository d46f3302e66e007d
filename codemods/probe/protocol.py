"""The plain data that the engine and its workers exchange. Imports nothing heavy."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

# The name under which a reference program finds `readings.py`.
READINGS = "__pallas_fix__"
# How the operands of an edited expression are named in a `Check`.
OPERAND = "_operand{}_"

Backend = Literal["tpu", "triton", "mosaic-gpu"]
Stage = Literal["trace", "lower", "compile", "crash", "timeout", "miscompile"]
Agreement = Literal["identical", "exact", "close", "differs", "none"]


class Span(NamedTuple):
    """A stretch of source. Columns count UTF-8 bytes, as in `ast`."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int

    def holds(self, other: "Span") -> bool:
        return self.path == other.path and self[1:3] <= other[1:3] and other[3:] <= self[3:]


class Array(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    is_ref: bool = False

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"


class Equation(NamedTuple):
    """One primitive of a kernel's trace. Functions among its parameters are given as spans."""

    primitive: str
    operands: tuple[Array, ...]
    results: tuple[Array, ...]
    params: Mapping[str, Any]


class Refusal(NamedTuple):
    stage: Stage
    message: str
    frames: tuple[Span, ...] = ()  # The user's frames, innermost first.
    equation: Equation | None = None


class Comparison(NamedTuple):
    """How an edited kernel or expression compares with the original."""

    agreement: Agreement
    detail: str = ""  # What was compared, a counterexample, or why nothing could be.
    error: float = 0.0  # The largest difference, as a fraction of its bound.
    largest: float = 0.0  # The largest absolute difference.
    cases: int = 0


class Launch(NamedTuple):
    """One launch of a kernel, and what the target made of it."""

    id: tuple[str, str, int, int]  # Test, kernel, and order: the same before and after an edit.
    name: str
    function: Span | None  # The kernel function's first line.
    callers: tuple[Span, ...]  # The frames that built the launch, innermost first.
    backend: Backend
    status: Literal["compiled", "lowered", "refused", "skipped", "unchecked"]
    refusal: Refusal | None = None
    reason: str = ""  # Why it was skipped or left unchecked.
    spans: frozenset[Span] = frozenset()  # Every frame of every equation.
    blocks: tuple[tuple[Array, Array], ...] = ()  # Each operand and output, with its block.
    aliases: bool = False  # Whether an input shares its memory with an output.
    defaults: frozenset[str] = frozenset()  # What the launch left to JAX: "backend", "semantics".
    caveats: tuple[tuple[Span, str], ...] = ()  # What this JAX accepts and gets wrong.
    comparison: Comparison | None = None
    visible: frozenset[int] = frozenset()  # The `watched` edits that its outputs depend on.
    same_structure: bool = False  # As the reference, but for layouts and how scratch is typed.
    overflow: str = ""  # One product that wrapped on the driver's operands.

    @property
    def is_stand_in(self) -> bool:
        """It is no launch, but an error that Pallas raised before one was built."""
        return self.id[2] == 0


class Driver(NamedTuple):
    kind: Literal["entry", "script", "module", "pytest"]
    arguments: tuple[str, ...]  # An entry has two: where, and the expression.
    label: str


class Check(NamedTuple):
    """An edited expression or statement, with `OPERAND`s in place of its operands."""

    key: str  # Changes whenever the edit or a helper that it calls does.
    before: str
    after: str
    operands: tuple[Span, ...]  # Where each one is in the edited source.
    pinned: tuple[bool, ...]  # Whether its dtype is known to be the only one.
    ulps: int  # How differently the rewrite may round. With 0 it must keep every bit.
    assumed: bool = False  # Whether it may answer other callers with a failed `assert`.


class Request(NamedTuple):
    """Run a driver on `sources`, compile its launches, and compare them with `reference`'s."""

    driver: Driver
    target: str
    root: str
    tests: tuple[str, ...] | None = None  # Tests and files of tests. None is all of them.
    collect_only: bool = False
    takes_unnamed: bool = True  # Whether launches that name no backend belong to this target.
    compile: bool = True
    cache: str | None = None
    sources: Mapping[str, str] = {}
    reference: Mapping[str, str] | None = None
    watched: Mapping[int, tuple[Span, ...]] = {}  # Edits not yet known to reach an output.
    inexact: tuple[Span, ...] = ()  # The edits that may round differently.
    products: tuple[Span, ...] = ()  # The edits whose integer products may wrap.
    checks: tuple[Check, ...] = ()
    fatal: Mapping[str, Refusal] = {}  # Activities that ended an earlier worker, by key.


def selects(tests: tuple[str, ...] | None, test: str) -> bool:
    return tests is None or test in tests or test.partition("::")[0] in tests


class Failure(NamedTuple):
    """A driver or test that failed for reasons of its own."""

    test: str
    message: str
    traceback: str = ""
    # It went on without a kernel's real result, so the failure may be no fault of its own.
    starved: bool = False


class Response(NamedTuple):
    launches: tuple[Launch, ...] = ()
    failures: tuple[Failure, ...] = ()
    tests: tuple[str, ...] = ()
    checks: Mapping[str, Comparison] = {}
    output: str = ""
    memory: int = 0  # The worker's peak resident size in bytes.


class Activity(NamedTuple):
    """What a worker is about to do. Each has its own time limit, and is blamed for a crash."""

    kind: Literal["driving", "compiling", "comparing"]
    key: str
    label: str


class Environment(NamedTuple):
    """A worker's first message."""

    python: str
    packages: Mapping[str, str]  # Versions of JAX and of the compilers that are installed.
    compilers: frozenset[str] = frozenset()  # The platforms that it can compile for.
    problem: str = ""  # Why it cannot work.
