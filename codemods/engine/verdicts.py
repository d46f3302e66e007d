"""Judges steps: did a trial take one forward, and what has been shown about it in the end?"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from ..outcome import Accepted, Evidence, Numerics
from ..probe.protocol import Comparison
from .observer import Observation, Sighting, Unit, sightings
from .steps import Step


class Verdict(NamedTuple):
    # "partial": it helped, but another rewrite may help more. "derailed": the driver went astray.
    word: Literal["stands", "partial", "rejected", "derailed"]
    reason: str = ""


def progress(
    step: Step,
    launches: set[object],
    before: Observation,
    after: Observation,
    units: Iterable[Unit],
) -> Verdict:
    """A step stands if its fault is gone, the numerics agree, and no refusal is new."""
    partial, cured = "", set[object]()
    for unit in units:
        now = (
            {sighting.key: sighting for sighting in after[unit].sightings} if unit in after else {}
        )
        for old in before[unit].sightings:
            if old.key not in launches and not old.passes_through(step.regions):
                continue
            verdict = _launch_progress(step, old, now.get(old.key), old.key in launches)
            if verdict.word == "derailed":
                return Verdict(
                    "derailed", _new_failure(step, unit, before, after) or verdict.reason
                )
            if verdict.word == "rejected":
                return verdict
            partial = partial or verdict.reason
            if old.key in launches and verdict.reason != _STILL:
                cured.add(old.key)
    if not cured:
        still = next(s for s in sightings(after) if s.key in launches and s.launch.refusal)
        return Verdict("rejected", refusal_of(still))
    if reason := counterexample(step, after):
        return Verdict("rejected", reason)
    for unit in units:
        if reason := _new_failure(step, unit, before, after):
            return Verdict("derailed", reason)
    step.cured = cured
    return Verdict("partial" if partial else "stands", partial)


_STILL = "it is still refused for some launches"


def _launch_progress(step: Step, old: Sighting, new: Sighting | None, is_own: bool) -> Verdict:
    was = old.launch.refusal
    if new is None:  # An error outside any kernel stands in for a launch, and goes when mended.
        is_stand_in = old.launch.is_stand_in
        return (
            Verdict("stands")
            if is_stand_in
            else Verdict("derailed", "the driver no longer reaches the kernel")
        )
    refusal = new.launch.refusal
    if new.target in step.rewrite.refused_on and refusal and not new.is_refused_in(step):
        return Verdict(
            "rejected", f"{new.target} is known to refuse it"
        )  # A later fault hides that.
    if refusal is None:
        is_lost = new.launch.status == "unchecked" and old.launch.status != "unchecked"
        return Verdict("rejected", new.launch.reason) if is_lost else Verdict("stands")
    if was is None:
        return Verdict("rejected", refusal_of(new))
    is_inside = new.is_refused_in(step)
    is_same = (was.message, was.equation) == (refusal.message, refusal.equation)
    if is_same and (is_inside or new.site == old.site):
        return Verdict("partial", _STILL) if is_own else Verdict("stands")
    if step.rewrite.whole or (is_inside and not step.rewrite.stacks):
        return Verdict("rejected", refusal_of(new))
    if is_inside or new.site is None:  # It may be this step's doing.
        return Verdict("partial", refusal_of(new))
    return Verdict("stands")


def refusal_of(sighting: Sighting) -> str:
    assert sighting.launch.refusal is not None
    return f"{sighting.target} refuses it: {sighting.launch.refusal.message}"


def _new_failure(step: Step, unit: Unit, before: Observation, after: Observation) -> str | None:
    """A driver or test that fails only with the edit."""
    if unit not in before or unit not in after or step.rewrite.changes_results:
        return None
    old = before[unit]
    # A kernel that could not be traced may have hidden a failure that was always there.
    was_cut_short = any(
        s.launch.refusal and s.launch.refusal.stage == "trace" for s in old.sightings
    )
    is_lost = len(after[unit].sightings) < len(old.sightings)
    if old.failures or (was_cut_short and not is_lost):
        return None
    failures = (f for f in after[unit].failures if not f.starved)
    return next(
        (f"with it, {unit.test or 'the driver'} fails: {f.message}" for f in failures), None
    )


def belated_rejection(step: Step, observation: Observation) -> str | None:
    """What is wrong with a step that stood, and that a fault at an earlier stage had hidden."""
    for sighting in sightings(observation):
        is_own = sighting.key in step.cured and step.number in sighting.revision.edits
        if is_own and not step.rewrite.stacks and sighting.is_refused_in(step):
            return refusal_of(sighting)
    return _difference(_expressions(step, observation)) if step.cured else None


def _difference(comparisons: Iterable[Comparison]) -> str | None:
    return next(
        (f"results differ {c.detail}" for c in comparisons if c.agreement == "differs"), None
    )


def regression(step: Step, first: Observation, last: Observation) -> str | None:
    """Something in the step's files that worked before all edits, and no longer does."""
    paths = {region.path for region in step.regions}
    for unit, run in first.items():
        if unit not in last or step.number not in last[unit].revision.edits:
            continue
        now = {sighting.key: sighting for sighting in last[unit].sightings}
        touched = [old for old in run.sightings if paths & old.paths]
        for new in (now.get(old.key) for old in touched if old.is_accepted):
            if new is not None and new.launch.refusal and new.launch.refusal.stage != "trace":
                return refusal_of(new)
        if touched and (reason := _new_failure(step, unit, first, last)):
            return reason
    return None


def _expressions(step: Step, observation: Observation) -> list[Comparison]:
    results = {id(run.checks): run.checks for run in observation.values()}.values()
    return [checks[key] for checks in results for key in step.check_keys if key in checks]


def through(step: Step, observation: Observation) -> list[Sighting]:
    """The launches that a step takes part in."""
    live = [
        sighting
        for sighting in sightings(observation)
        if step.number in sighting.revision.edits and sighting.launch.status != "skipped"
    ]
    return [s for s in live if s.key in step.cured or s.passes_through(step.regions)]


def _nearby(step: Step, observation: Observation) -> Iterator[Sighting]:
    """For an edit that ran, but outside any kernel: the launches from its file in those runs."""
    paths = {region.path for region in step.regions}
    for run in observation.values():
        if any(key in run.checks for key in step.check_keys):
            yield from (
                s for s in run.sightings if paths & s.paths and s.launch.status != "skipped"
            )


def affected(step: Step, observation: Observation) -> list[Sighting]:
    """The launches that need a step, if only because their driver stops without it."""
    stopped = {key[0] for key in step.cured if isinstance(key, tuple)}
    later = (sighting for sighting in sightings(observation) if sighting.unit in stopped)
    return through(step, observation) or list(_nearby(step, observation)) or list(later)


def counterexample(step: Step, observation: Observation) -> str | None:
    kernels = (
        s.launch.comparison for s in through(step, observation) or _nearby(step, observation)
    )
    return _difference((*_expressions(step, observation), *filter(None, kernels)))


def learn(steps: Iterable[Step], observation: Observation) -> None:
    """Note what need not be looked for again."""
    for step in steps:
        for sighting in through(step, observation) or _nearby(step, observation):
            step.is_visible |= step.number in sighting.launch.visible
            step.overflow = step.overflow or sighting.launch.overflow


def evidence(step: Step, observation: Observation) -> tuple[Evidence, str]:
    """What has been shown, and why that is not enough, if it is not."""
    direct = through(step, observation)
    launches = direct or list(_nearby(step, observation))
    accepted, obstacle = _acceptance(step, launches, needs_all=not direct)
    targets = tuple(dict.fromkeys(sighting.target for sighting in launches))
    if step.rewrite.unconditional:
        word: Accepted = "unchecked" if obstacle else accepted
        return Evidence(
            word, "structural", targets if not obstacle else (), (), "it holds for every operand"
        ), ""
    if not launches:
        return Evidence(accepted, "none"), obstacle
    shown = _numerics(step, launches, _expressions(step, observation))
    if not obstacle and shown.numerics == "none":
        obstacle = f"its numerics could not be compared: {shown.detail}"
    return shown._replace(accepted=accepted, targets=targets), obstacle


def _acceptance(step: Step, launches: Sequence[Sighting], needs_all: bool) -> tuple[Accepted, str]:
    if not launches:
        return "unchecked", "no driver reached it"
    passed = [sighting for sighting in launches if sighting.is_accepted]
    cured = [sighting for sighting in launches if sighting.key in step.cured]
    for sighting in launches:
        if sighting.is_accepted:
            continue
        # Another launch may be refused elsewhere, if one that needed this step compiles.
        is_vouched_for = any(other.target == sighting.target for other in passed)
        if cured:
            is_vouched_for &= any(other.is_accepted for other in cured)
        if needs_all or not is_vouched_for or sighting.is_refused_in(step):
            if sighting.launch.refusal is None:
                return "unchecked", sighting.launch.reason
            return "refused", f"{sighting.target} still refuses `{sighting.launch.name}`"
    is_compiled = all(sighting.launch.status == "compiled" for sighting in passed)
    return ("compiled" if is_compiled else "lowered"), ""


def _numerics(
    step: Step, launches: Sequence[Sighting], expressions: Sequence[Comparison]
) -> Evidence:
    attempts = [s.launch.comparison for s in launches if s.launch.comparison]
    kernels = [c for c in attempts if c.agreement != "none"] if step.is_visible else []
    alone = [c for c in expressions if c.agreement != "none"]
    if len(alone) < len(step.check_keys) and not kernels:
        alone = []  # Part of the edit never ran.
    parts, places = [], []
    if kernels:
        ran = [c for c in kernels if c.agreement != "identical"]
        edges = "the driver's operands and edge values"
        parts.append(f"the kernel on {edges}" if ran else "the kernel, whose trace is unchanged")
        places.append("kernel")
    if alone:
        parts.append(f"the expression alone for {max(c.cases for c in alone)} kinds of operands")
        places.append("expression")
    why_not = next((c.detail for c in attempts if c.agreement == "none"), "")
    if not why_not:
        why_not = (
            "no output was seen to depend on the edit"
            if attempts
            else "the original does not trace"
        )
    if not parts:
        if step.rewrite.structural and launches and all(s.launch.same_structure for s in launches):
            return Evidence(
                "unchecked", "structural", detail="nothing runs it; its equations are the same"
            )
        return Evidence("unchecked", "none", detail=why_not)
    detail = f"compared {', and '.join(parts)}" + (
        "" if kernels else f"; not the kernel: {why_not}"
    )
    close = [c for c in (*kernels, *alone) if c.agreement == "close"]
    word: Numerics = "modelled" if step.rewrite.model else "close" if close else "exact"
    largest = max((c.largest for c in kernels), default=0.0) or max(
        (c.largest for c in close), default=0.0
    )
    if close:
        share = max(c.error for c in close)
        size = (
            f"the largest error is {largest:.3g}"
            if largest
            else "only callers with other dtypes or shapes round differently"
        )
        detail += f"; {size}, and no error exceeds {share:.0%} of its bound"
    if step.rewrite.model:
        detail += f"; the original was taken to mean: {step.rewrite.model}"
    return Evidence("unchecked", word, (), tuple(places), detail, largest)  # type: ignore[arg-type]
