"""Phrases that several formats share."""

import re

from ..outcome import Evidence, Finding, Outcome

# Control and direction characters, and bytes that a file name holds but no encoding explains.
_UNSAFE = re.compile("[\0-\x08\n-\x1f\x7f-\x9f\u202a-\u202e\u2028\u2029\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line that no terminal or log takes for anything but text."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def evidence(shown: Evidence) -> str:
    where = f" for {', '.join(shown.targets)}" if shown.targets else ""
    return f"{shown.accepted}{where}, {shown.numerics}"


def summary(outcome: Outcome) -> str:
    s = outcome.summary
    if outcome.static:
        faults = sum(finding.status not in ("note", "ignored") for finding in outcome.findings)
        return (
            f"{count(s.found, 'kernel')} found, 0 reached: none was run or compiled."
            f" {count(faults, 'fault')} in the source."
        )
    is_pending = any(finding.status == "mendable" for finding in outcome.findings)
    parts = [
        f"{s.reached} reached",
        f"{s.sound} sound",
        f"{s.mended} {'can be ' * is_pending}mended",
        f"{s.left} left",
    ]
    parts += [f"{s.skipped} skipped"] * bool(s.skipped)
    return (
        f"{count(s.found, 'kernel')} found, {', '.join(parts)} ({', '.join(outcome.targets)}; JAX"
        f" {outcome.jax})."
    )


def details(finding: Finding) -> list[tuple[str, str]]:
    """All that there is to say after the cause, by label."""
    said = [("compiler", finding.compiler)]
    if edit := finding.edit:
        label = {"mended": "mended", "mendable": "edit"}.get(finding.status, "suggestion")
        word = "evidence" if edit.evidence.accepted == "unchecked" else "verified"
        word = "unproved" if finding.reason else word
        said += [
            (label, f"{edit.strategy}: {edit.description}"),
            (word, f"{evidence(edit.evidence)}: {edit.evidence.detail}".removesuffix(": ")),
        ]
        said += [("why", finding.reason)]
    else:
        said += [("help", finding.reason)]
    return [
        (label, text)
        for label, text in (*said, *(("warning", w) for w in finding.warnings))
        if text
    ]


def level(finding: Finding) -> str:
    return "error" if finding.remains else "warning" if finding.warnings else "note"
