"""Reports for programs: JSON, SARIF 2.1.0, and GitHub's workflow commands."""

import json
import os
import urllib.parse
from collections.abc import Iterator
from typing import Any

from .. import __version__
from ..outcome import Finding, Outcome, Place
from ..rules import all_rules
from . import wording

_UNREACHED = "unreached"


def as_json(outcome: Outcome) -> str:
    return json.dumps(outcome.as_json(), indent=2)


def _message(finding: Finding) -> str:
    lines = [finding.cause, *(f"{label}: {text}" for label, text in wording.details(finding))]
    return "\n".join(map(wording.printable, lines))


def _results(outcome: Outcome) -> Iterator[tuple[str, str, Place, str]]:
    """Rule, level, place and message."""
    for finding in outcome.findings:
        if finding.status != "ignored":
            yield finding.rule, wording.level(finding), finding.place, _message(finding)
    for kernel in outcome.kernels:
        if kernel.status == "unreached" and not outcome.static:
            message = (
                f"{kernel.name} is unchecked:"
                f" {kernel.reason or f'no driver reached it. Try {kernel.entry}'}"
            )
            yield _UNREACHED, "warning", kernel.place, wording.printable(message)


def as_sarif(outcome: Outcome) -> str:
    texts = {name: rule.text for name, rule in all_rules().items()}
    texts[_UNREACHED] = "No driver reached this kernel, so it was not checked."
    found = list(_results(outcome))
    rules = [
        {
            "id": name,
            "shortDescription": {"text": texts[name].partition("\n")[0]},
            "fullDescription": {"text": texts[name]},
        }
        for name in sorted({rule for rule, *_ in found})
    ]
    notifications = [{"level": "error", "message": _text(p.message)} for p in outcome.problems]
    notifications += [
        {"level": "note", "message": _text(n)} for n in (*outcome.notes, wording.summary(outcome))
    ]
    run = {
        "tool": {"driver": {"name": "pallas-fix", "version": __version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "invocations": [
            {
                "executionSuccessful": not outcome.problems,
                "exitCode": outcome.exit_status,
                "toolExecutionNotifications": notifications,
            }
        ],
        "results": [
            {
                "ruleId": rule,
                "level": level,
                "message": _text(message),
                "locations": [_location(place)],
            }
            for rule, level, place, message in found
        ],
    }
    return json.dumps({"version": "2.1.0", "runs": [run]}, indent=2)


def _text(message: str) -> dict[str, str]:
    return {"text": message.replace("](", "\\](")}  # `[text](target)` would be a link.


def _location(place: Place) -> dict[str, Any]:
    uri = "file://" * os.path.isabs(place.path) + urllib.parse.quote(os.fsencode(place.path))
    region = dict(zip(("startLine", "startColumn", "endLine", "endColumn"), place[1:], strict=True))
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def as_github(outcome: Outcome) -> str:
    lines = []
    for rule, level, place, message in _results(outcome):
        fields = {"file": place.path, "line": place.line, "endLine": place.end_line}
        if place.line == place.end_line:
            fields |= {"col": place.column, "endColumn": place.end_column}
        fields["title"] = f"pallas-fix ({rule})"
        properties = ",".join(
            f"{key}={_escaped(wording.printable(str(value)), ':,')}"
            for key, value in fields.items()
        )
        lines.append(
            f"::{'notice' if level == 'note' else level} {properties}::{_escaped(message)}"
        )
    lines += (
        f"::error title=pallas-fix::{_escaped(problem.message)}" for problem in outcome.problems
    )
    lines += (
        f"::notice title=pallas-fix::{_escaped(note)}"
        for note in (*outcome.notes, wording.summary(outcome))
    )
    return "\n".join(lines)


def _escaped(text: str, more: str = "") -> str:
    for character in f"%\r\n{more}":
        text = text.replace(character, f"%{ord(character):02X}")
    return text
