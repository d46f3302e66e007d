"""A report to paste into a pull request."""

import re
from collections.abc import Iterable, Iterator

from ..outcome import Finding, Outcome
from . import wording

_SECTIONS = {
    "Mended": ("mended",),
    "Can be mended, but not written": ("mendable",),
    "Suggested, but not proved": ("unproved",),
    "Left for you": ("left",),
    "Notes": ("note",),
}


def render(outcome: Outcome) -> str:
    return "\n".join(_lines(outcome)).rstrip() + "\n"


def _lines(outcome: Outcome) -> Iterator[str]:
    yield from ("# Pallas kernels mended by pallas-fix", "", _plain(wording.summary(outcome)), "")
    yield "No kernel ran on a device: they were compiled without one, and compared on the CPU.\n"
    for title, statuses in _SECTIONS.items():
        found = [finding for finding in outcome.findings if finding.status in statuses]
        if found:
            yield f"## {title} ({len(found)})\n"
            yield from (line for finding in found for line in _finding(finding))
    unchecked = [kernel for kernel in outcome.kernels if kernel.status in ("unreached", "skipped")]
    yield from _listed(
        "Not checked",
        (
            f"{_code(k.name)} at {_code(str(k.place))}:"
            f" {_plain(k.reason) or f'try {_code(k.entry)}'}"
            for k in unchecked
        ),
    )
    yield from _listed("Problems", (_plain(problem.message) for problem in outcome.problems))
    yield from _listed("Also", map(_plain, outcome.notes))


def _listed(title: str, items: Iterable[str]) -> Iterator[str]:
    if rows := [f"- {item}" for item in items]:
        yield from (f"## {title} ({len(rows)})", "", *rows, "")


def _finding(finding: Finding) -> Iterator[str]:
    yield from (f"### {_code(str(finding.place))}: {finding.rule}", "", _plain(finding.cause), "")
    yield from (f"- **{label}:** {_plain(text)}" for label, text in wording.details(finding))
    code = finding.edit.diff if finding.edit else finding.source_line.strip()
    fence = "`" * max(3, _longest_run(code) + 1)
    body = map(wording.printable, code.split("\n"))
    yield from ("", fence + ("diff" if finding.edit else "python"), *body, fence, "")


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _code(text: str) -> str:
    ticks = "`" * (_longest_run(text) + 1)
    pad = " " * ("`" in text)
    return f"{ticks}{pad}{wording.printable(text)}{pad}{ticks}"


def _plain(text: str) -> str:
    """Text that Markdown leaves as it is, and that mentions nobody."""
    escaped = re.sub(r"([\\`*_\[\]<>|~&$#!])", r"\\\1", wording.printable(text))
    return re.sub(r"@(?=\w)", "@<!-- -->", escaped)
