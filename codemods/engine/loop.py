"""Mends faults in steps, and verifies the whole set at the end.

Each round takes the faults that the compilers report now, and tries one candidate for each of
those that share no launch. A candidate that fails gives way to the next. When no fault is left to
try, every step must be verified on the final text, or it is taken out again.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from ..probe.protocol import Span
from ..source import tidying
from ..source.draft import Draft, Revision
from . import verdicts
from .cases import Case, Docket, identity
from .observer import Job, Observation, Observer, Sighting, Unit, sightings
from .steps import Step


class Loop:
    def __init__(self, draft: Draft, docket: Docket, observer: Observer | None) -> None:
        self._draft, self._docket, self._observer = draft, docket, observer
        self.kept = [case for case in docket.cases if case.step]
        self.first: Observation = {}  # Before any compiler's refusal was mended.
        self.fullest: Observation = {}  # With every step that stood, proved or not.
        self._last: Observation = {}
        self._opened: set[object] = set()
        self._alone: set[object] = set()

    def revision(self, more: Iterable[Case] = ()) -> Revision:
        return self._draft.revision(step.number for step in _steps([*self.kept, *more]))

    def mend(self, jobs: Sequence[Job]) -> None:
        self._observe([Unit(job, "") for job in jobs], self.revision())
        self.first = self._last
        while batch := self._next_batch():
            self._advance(batch)
            self._backtrack()
        self.fullest = self._last

    def _observe(
        self, units: Collection[Unit], revision: Revision, trying: Sequence[Case] = ()
    ) -> None:
        assert self._observer is not None
        steps = _steps([*self.kept, *trying])
        to_prove = [step for step in steps if not step.rewrite.unconditional]
        reference = _tidied(self._reference(steps)) if to_prove else None
        revision = _tidied(revision)
        self._last = self._observer.observe(units, revision, reference, to_prove, self._last)
        verdicts.learn(to_prove, self._last)

    def _reference(self, steps: Sequence[Step]) -> Revision:
        """The original, with just enough changed to give it a meaning."""
        edits = [step.number for step in steps if step.rewrite.unconditional]
        readings = {step.number: step.reading for step in steps if step.reading}
        included = self._draft.closure([*edits, *readings.values()])
        return self._draft.revision(
            [*edits, *(r for n, r in readings.items() if n not in included)]
        )

    def _next_batch(self) -> list[Case]:
        """Open a case for each new fault, as long as no two of them meet in a launch."""
        groups: dict[object, list[Sighting]] = defaultdict(list)
        by_path: dict[str, list[Sighting]] = defaultdict(list)
        for sighting in sightings(self._last):
            for path in sighting.paths:
                by_path[path].append(sighting)
            if sighting.launch.refusal and identity(sighting) not in self._opened:
                groups[sighting.site or identity(sighting)].append(sighting)
        base, batch, taken = self.revision(), list[Case](), set[object]()
        for group in groups.values():
            site, is_alone = group[0].site, identity(group[0]) in self._alone
            met = [s for s in by_path[site.path] if s.passes_through([site])] if site else []
            keys = {sighting.key for sighting in (*group, *met)}
            if not taken.isdisjoint(keys) or (is_alone and batch):
                continue
            self._opened.update(map(identity, group))
            case = self._docket.open(group, base, _steps(self.kept))
            if case and case.next_step():
                batch.append(case)
                taken |= keys
                if is_alone:
                    break
        return batch

    def _advance(self, batch: list[Case]) -> None:
        """Try candidates until every case in the batch has one that stands, or has none left."""
        before = self._last
        units = {case: _units(case, before) for case in batch}
        undecided, stale = list(batch), set[Unit]().union(*units.values())
        while stale:
            for case in _colliding(batch, undecided):
                self._postpone(case)
                undecided.remove(case)
            self._observe(stale, self.revision(batch), batch)
            stale, live = set(), [case for case in batch if case.step]
            for case in list(undecided):
                step = case.step
                assert step is not None
                verdict = verdicts.progress(step, case.launches, before, self._last, units[case])
                is_shared = any(units[case] & units[other] for other in live if other is not case)
                if verdict.word == "derailed" and is_shared:  # Maybe by another case's step.
                    self._postpone(case)
                elif verdict.word != "stands" and not case.is_falling_back:
                    case.move_on(verdict.reason, keep=verdict.word == "partial")
                if case.step is not step:
                    stale |= units[case]
                    units[case] = _units(case, before)
                    stale |= units[case]
                if case.step is step or case.step is None:
                    undecided.remove(case)
        self.kept += [case for case in batch if case.step]

    def _postpone(self, case: Case) -> None:
        """Have a fault opened again, in a round of its own."""
        self._docket.withdraw(case)
        self._opened -= case.identities
        self._alone |= case.identities

    def _backtrack(self) -> None:
        """Take back steps that turn out to be wrong, so that their faults are tried again."""
        gone = set()
        for step in _steps(self.kept):
            if reason := verdicts.belated_rejection(step, self._last):
                self._docket.ban(step, reason)
                gone.add(step.number)
        units: set[Unit] = set()
        for case in list(self.kept):
            if case.step and gone & self._draft.closure([case.step.number]):
                units |= _units(case, self._last)
                self.kept.remove(case)
                self._opened -= case.identities
                self._docket.withdraw(case)
        if units:
            self._observe(units, self.revision())

    def settle(self, allow_unproved: bool) -> Revision:
        """Take out the steps that are not verified, until those left are, on the text to write."""
        while True:
            if self._weed(allow_unproved, is_final=False):
                continue
            final = _tidied(self.revision())
            if stale := [unit for unit, run in self._last.items() if run.is_stale(final)]:
                self._observe(stale, final)
            if not self._weed(allow_unproved, is_final=True):
                return final

    def _weed(self, allow_unproved: bool, is_final: bool) -> bool:
        gone: set[int] = set()
        for case in self.kept:
            step = case.step
            assert step is not None
            case.evidence, obstacle = verdicts.evidence(step, self._last)
            if case.launches and obstacle and not verdicts.affected(step, self._last):
                obstacle = "its kernel fails before it, at a fault that is not mended"
            case.launches.update(sighting.key for sighting in verdicts.affected(step, self._last))
            harm = verdicts.counterexample(step, self._last)
            harm = harm or (verdicts.regression(step, self.first, self._last) if is_final else None)
            case.status, case.obstacle = ("unproved" if obstacle else "mendable"), obstacle
            if harm and not step.rewrite.unconditional:
                case.reject(harm)
            if case.step is None or (obstacle and not allow_unproved):
                gone.add(step.number)
        for case in self.kept:
            if case.step and gone & (self._draft.closure([case.step.number]) - {case.step.number}):
                case.status = "unproved"
                case.obstacle = case.obstacle or "it builds on an edit that is not verified"
        self.kept = [
            c for c in self.kept if c.step and gone.isdisjoint(self._draft.closure([c.step.number]))
        ]
        return bool(gone)


def _tidied(revision: Revision) -> Revision:
    """Without the imports that its edits left unused, which may be of names that are gone."""
    return revision.draft.revision([*revision.edits, *tidying.remove_unused_imports(revision)])


def _steps(cases: Iterable[Case]) -> list[Step]:
    return [case.step for case in cases if case.step]


def _colliding(batch: Sequence[Case], undecided: Sequence[Case]) -> list[Case]:
    """The undecided cases whose steps rewrite text that an earlier case's step does."""
    taken, found = list[Span](), []
    for case in sorted(batch, key=lambda case: case in undecided):
        spans = case.step.replaced if case.step else ()
        if case in undecided and any(a.holds(b) or b.holds(a) for a in spans for b in taken):
            found.append(case)
        else:
            taken += spans
    return found


def _units(case: Case, observation: Observation) -> set[Unit]:
    """The tests that show a case's fault, or that run the code its step would change."""
    regions = case.step.regions if case.step else ()
    met = (s for s in sightings(observation) if s.key in case.launches or s.passes_through(regions))
    return {sighting.unit for sighting in met}
