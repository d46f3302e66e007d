"""Turns cases into the findings that users read."""

import difflib
from collections.abc import Iterable, Sequence

from ..outcome import Edit, Finding, Place
from ..source.draft import Draft
from ..source.lines import LINE_END
from .cases import Case
from .inventory import place
from .steps import Step


def findings(cases: Sequence[Case], mended: Sequence[Case], draft: Draft) -> list[Finding]:
    """In the order of the source. What differs only in its targets or kernels is told once."""
    merged: dict[object, Finding] = {}
    for case in cases:
        found = _finding(case, case in mended, draft)
        key = found.place, found.rule, found.status, found.cause, found.edit
        if earlier := merged.get(key):
            found = earlier._replace(
                targets=_union(earlier.targets, found.targets),
                kernels=_union(earlier.kernels, found.kernels),
            )
        merged[key] = found
    return sorted(merged.values(), key=lambda finding: finding.place)


def _union(*groups: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for group in groups for name in group))


def _finding(case: Case, is_mended: bool, draft: Draft) -> Finding:
    where, line, original = Place("<unknown>", 1, 1, 1, 1), "", draft.revision()
    if case.region is not None:
        span = original.span(case.region)
        where, line = place(span, original), original.lines(span.path).line(span.line)
    status = "mended" if is_mended else case.status
    if case.is_optional and status in ("left", "unproved", "mendable"):
        status = "note"
    found = Finding(
        case.rule.name, status, where, line, case.cause, case.compiler, case.targets, case.kernels
    )
    found = found._replace(rejected=tuple(case.rejected), reason=case.advice)
    step = case.step
    if step is None or case.evidence is None:
        return found
    rewrite = step.rewrite
    wraps = rewrite.if_wraps.format(step.overflow) if step.overflow else ""
    return found._replace(
        rule=step.rule.name,
        cause=step.cause,
        edit=Edit(
            rewrite.strategy,
            step.rule.strategies[rewrite.strategy],
            _diff(step, draft),
            case.evidence,
        ),
        reason=case.obstacle,
        warnings=tuple(filter(None, (rewrite.warning, wraps))),
    )


def _diff(step: Step, draft: Draft) -> str:
    before, after = draft.revision(draft.needs[step.number]), draft.revision([step.number])
    lines: list[str] = []
    for path in sorted(draft.paths[step.number]):
        old, new = (LINE_END.split(revision.view(path).text) for revision in (before, after))
        changed = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]
        lines += (line for line in changed if not line.startswith("@@"))
    return "\n".join(lines)
