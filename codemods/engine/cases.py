"""A case is one fault at one place: what is wrong, what was tried, and how it ended."""

import ast
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..errors import PallasFixError
from ..outcome import Evidence, Rejection, Status
from ..probe.protocol import Span
from ..rules.rule import Fault, Project, Rewrite, Rule
from ..source import ignores
from ..source.change import CannotEdit
from ..source.draft import Region, Revision
from ..source.files import Tree, shown
from ..source.module import Module
from .settings import Settings
from .steps import Step

if TYPE_CHECKING:
    from .observer import Sighting

_DEEPEST_STACK = 3
Claim = tuple[Rule, str, Fault]


@dataclass(eq=False)
class Case:
    rule: Rule
    region: Region | None  # None if no readable file holds it.
    cause: str
    status: Status = "left"
    advice: str = ""
    compiler: str = ""
    targets: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()
    launches: set[object] = field(default_factory=set)
    identities: set[object] = field(default_factory=set)
    candidates: Iterator[Step] = field(default_factory=lambda: iter(()))
    step: Step | None = None
    rejected: list[Rejection] = field(default_factory=list)
    evidence: Evidence | None = None
    obstacle: str = ""  # Why its step is unproved.
    is_optional: bool = False  # It is about something that still works.
    is_falling_back: bool = False
    _fallback: Step | None = None

    def next_step(self) -> Step | None:
        self.step = next(self.candidates, None)
        return self.step

    def move_on(self, reason: str, keep: bool) -> None:
        """Go to the next candidate. A step to `keep` is come back to if none does better."""
        if keep and self._fallback is None:
            self._fallback = self.step
        else:
            self.reject(reason)
        if self.next_step() is None:
            self.step, self.is_falling_back = self._fallback, True

    def reject(self, reason: str) -> None:
        assert self.step is not None
        self.rejected.append(Rejection(self.step.rewrite.strategy, reason))
        self.step, self.status = None, "left"


def identity(sighting: "Sighting") -> object:
    """Equal for refusals that differ in no more than their shapes."""
    refusal = sighting.launch.refusal
    assert refusal is not None
    dtypes = tuple(x.dtype for x in refusal.equation.operands) if refusal.equation else ()
    return sighting.site or sighting.launch.id[1], re.sub(r"\d+", "", refusal.message[:80]), dtypes


class Docket:
    """Opens cases, and holds them all."""

    def __init__(self, tree: Tree, settings: Settings, project: Project) -> None:
        self.tree, self.settings, self.project = tree, settings, project
        self.cases: list[Case] = []
        self.problems: list[str] = []
        self._banned: dict[object, str] = {}
        self.lowered: Sequence[str] = ()  # The targets whose compilers will not be asked.

    def ban(self, step: Step, reason: str) -> None:
        """When its case is opened again, the step is not tried."""
        self._banned[step.identity] = reason

    def withdraw(self, case: Case) -> None:
        self.cases.remove(case)
        case.step = None

    def open(
        self, group: Sequence["Sighting"], base: Revision, kept: Sequence[Step]
    ) -> Case | None:
        """A case for the refusals at one place. None if the scan of the source has one already."""
        first, rules = group[0], self.settings.catalogue
        assert first.launch.refusal is not None
        spans = filter(None, (first.launch.function, *first.launch.callers[:1]))
        region = first.site or next(map(first.revision.region_of, spans), None)
        if known := self._scanned(first, region, base):
            known.launches.update(sighting.key for sighting in group)
            return None
        faults = self._faults(group, region, base)
        claims = [(r, cause, f) for r in rules.values() for f in faults if (cause := r.diagnose(f))]
        rule, cause = (
            claims[0][:2] if claims else (rules["refused"], "the target refuses this kernel")
        )
        case = Case(rule, region, cause, advice=rule.advice, compiler=first.launch.refusal.message)
        case.targets = tuple(dict.fromkeys(sighting.target for sighting in group))
        case.kernels = tuple(dict.fromkeys(sighting.launch.name for sighting in group))
        case.launches, case.identities = {s.key for s in group}, set(map(identity, group))
        # A fault in a helper that we wrote is shown where the user's code calls it.
        callers = filter(None, map(first.revision.region_of, first.launch.refusal.frames))
        case.region = next((r for r in callers if not base.draft.is_added(r)), region)
        self.cases.append(case)
        if region is None or not faults:
            return case
        if self.is_ignored(faults[0].module, faults[0].node, rule):
            case.status = "ignored"
        elif why := self.tree.why_not_editable(region.path):
            case.advice = f"{shown(region.path)} is not edited: {why}"
        elif _depth(region, base, kept) < _DEEPEST_STACK:
            if rule.strategies and not self.settings.mends(rule.name):
                case.advice = f"the rule {rule.name} is not selected"
            else:
                case.candidates = self._candidates(case, claims, base)
        return case

    def _scanned(self, sighting: "Sighting", region: Region | None, base: Revision) -> Case | None:
        if (
            region is None
            or not sighting.launch.refusal
            or sighting.launch.refusal.stage != "trace"
        ):
            return None
        span = base.span(region)
        for case in self.cases:
            if case.region and not (case.step or case.compiler) and case.status != "note":
                if case.region.path == span.path and span.holds(base.span(case.region)):
                    return case
        return None

    def _faults(
        self, group: Sequence["Sighting"], region: Region | None, base: Revision
    ) -> list[Fault]:
        if region is None:
            return []
        try:
            module = base.module(region.path)
        except PallasFixError as error:
            self.problems.append(str(error))
            return []
        node = module.node_at(base.span(region)) or module.tree.body[0]
        distinct = {(s.target, identity(s)): s for s in reversed(group)}.values()
        return [
            Fault(self.project, module, node, s.launch.refusal, s.launch, s.target, locate)
            for s in reversed(distinct)
            for locate in [functools.partial(self._locate, s, base)]
            if s.launch.refusal
        ]

    def _locate(
        self, sighting: "Sighting", base: Revision, span: Span
    ) -> tuple[Module, Span] | None:
        region = sighting.revision.region_of(span)
        if region is None or self.tree.why_not_editable(region.path):
            return None
        return base.module(region.path), base.span(region)

    def is_ignored(self, module: Module, node: ast.AST, rule: Rule) -> bool:
        try:
            ignored = ignores.read(module, self.settings.catalogue)
        except PallasFixError as error:  # A comment that may have meant "leave this alone".
            self.problems.append(str(error))
            return True
        return bool(ignored) and any(
            rule.name in ignored.get(n, ()) for n in ignores.lines_of(module, node)
        )

    def _candidates(self, case: Case, claims: Sequence[Claim], base: Revision) -> Iterator[Step]:
        """Best first, and none twice."""
        seen, strategies = set(), self.settings.strategies
        claims = [claim for claim in claims if claim[0].name in strategies] or claims
        for rule, cause, fault in claims:
            asked = strategies.get(rule.name)
            for rewrite in self._rewrites(case, rule, fault):
                doubts = [target for target in self.lowered if target in rewrite.refused_on]
                is_wanted = (
                    rewrite.strategy == asked if asked else not (doubts or rewrite.changes_results)
                )
                if not is_wanted or (key := tuple(c.template for c in rewrite.changes)) in seen:
                    continue
                seen.add(key)
                if doubts:
                    known = (
                        f"it lowers, but the compiler for {', '.join(doubts)} is known to refuse it"
                    )
                    rewrite = rewrite._replace(warning=known)
                try:
                    step = Step(rule, cause, rewrite, base, self.project.assume_dtypes)
                    if step.identity in self._banned:
                        case.rejected.append(
                            Rejection(rewrite.strategy, self._banned[step.identity])
                        )
                    else:
                        yield step
                except CannotEdit as error:
                    case.rejected.append(
                        Rejection(rewrite.strategy, f"it cannot be written: {error}")
                    )
            if asked and not seen:
                case.advice = f"the strategy {asked} does not apply to these operands"

    def _rewrites(self, case: Case, rule: Rule, fault: Fault) -> Iterator[Rewrite]:
        if self.settings.mends(rule.name) and not self.is_ignored(fault.module, fault.node, rule):
            try:
                yield from rule.rewrites(fault)
            except CannotEdit as error:
                case.advice = f"{error}. {rule.advice}".strip()


def _depth(region: Region, base: Revision, kept: Sequence[Step]) -> int:
    """How many of our own steps a place lies in, or in the helpers of."""
    authors = {region.first.author, region.last.author}
    users = [
        step.number for step in kept if authors & {step.number, *base.draft.needs[step.number]}
    ]
    below = base.draft.closure(users[:1])
    return sum(step.number in below for step in kept)
