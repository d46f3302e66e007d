"""Puts a run's edits where the user wants them: in a patch, in the files, or in commits."""

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..errors import PallasFixError
from ..outcome import File, Outcome, Problem
from ..report import commit_message
from ..source import writing
from ..source.draft import Revision
from ..source.files import shown
from ..source.patch import patch
from .run import Result, concluded
from .settings import Settings

if TYPE_CHECKING:
    from ..source.repository import Commit, Repository


def contents(old: Revision, new: Revision) -> dict[str, tuple[bytes, bytes]]:
    pairs = {
        path: (file.encode(old.view(path).text), file.encode(new.view(path).text))
        for path in new.paths
        for file in [new.draft.file(path)]
    }
    return {path: pair for path, pair in pairs.items() if pair[0] != pair[1]}


def _changes(result: Result) -> dict[str, tuple[bytes, bytes]]:
    return contents(result.final.draft.revision(), result.final)


def as_patch(result: Result) -> bytes:
    return b"".join(patch(_patch_name(path), *pair) for path, pair in _changes(result).items())


def _patch_name(path: str) -> str:
    return shown(path).lstrip(os.sep)


def previewed(result: Result, written: Sequence[str] = ()) -> Outcome:
    files = [
        File(
            shown(path),
            patch(_patch_name(path), *pair).decode(_codec(result, path), "replace"),
            path in written,
        )
        for path, pair in _changes(result).items()
    ]
    return result.outcome._replace(files=tuple(files))


def _codec(result: Result, path: str) -> str:
    return result.final.draft.file(path).encoding.removesuffix("-sig")


def write(result: Result, settings: Settings) -> Outcome:
    """Write every set of files that stands on its own, unless something is in its way."""
    changes, problems, held = _changes(result), [], set[str]()
    for group in result.groups:
        try:
            if chosen := {path: changes[path] for path in sorted(group) if path in changes}:
                writing.write(chosen)
        except PallasFixError as error:
            problems.append(Problem(str(error)))
            held |= group
    outcome = previewed(result, [path for path in changes if path not in held])
    return _unwritten(outcome, {shown(path) for path in held}, problems, settings)


def commit(
    result: Result, settings: Settings, repository: "Repository", branch: str | None
) -> Outcome:
    commits = list(_commits(result))
    try:
        ids = repository.commit(commits) if commits else []
    except PallasFixError as error:
        held = {finding.place.path for finding in result.outcome.findings}
        return _unwritten(previewed(result), held, [Problem(str(error))], settings)
    return previewed(result, list(_changes(result)))._replace(
        commits=tuple(ids), branch=branch if ids else None
    )


def _commits(result: Result) -> Iterator["Commit"]:
    """One for each rule. A rule whose edits others build on goes first."""
    from ..source.repository import Commit

    draft, steps = result.final.draft, [case.step for case in result.kept if case.step]
    rules = list(dict.fromkeys(step.rule.name for step in steps))
    numbers = {step.number: step.rule.name for step in steps}
    rules.sort(
        key=lambda rule: any(
            numbers.get(n, rule) != rule
            for s in steps
            if s.rule.name == rule
            for n in draft.closure([s.number])
        )
    )
    old = draft.revision()
    for rule in rules:
        own = [step.number for step in steps if step.rule.name == rule]
        new = result.final if rule == rules[-1] else draft.revision([*old.edits, *own])
        if changed := contents(old, new):
            mended = [f for f in result.outcome.findings if f.rule == rule and f.status == "mended"]
            yield Commit(commit_message.compose(rule, mended, result.outcome.jax), changed)
        old = new


def _unwritten(
    outcome: Outcome, paths: set[str], problems: list[Problem], settings: Settings
) -> Outcome:
    findings = [
        f._replace(status="mendable" if not f.reason else "unproved")
        if f.status == "mended" and f.place.path in paths
        else f
        for f in outcome.findings
    ]
    names = {name for f in findings if f.remains for name in f.kernels}
    kernels = [
        k._replace(status="left", accepted="refused")
        if k.status == "mended" and (k.place.path in paths or k.name in names) and paths
        else k
        for k in outcome.kernels
    ]
    changed = outcome._replace(
        findings=tuple(findings), kernels=tuple(kernels), problems=(*outcome.problems, *problems)
    )
    return concluded(changed, settings)
