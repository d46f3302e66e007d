"""The report for a terminal, in the manner of a compiler's."""

import textwrap
import unicodedata
from collections.abc import Iterator

import click

from ..outcome import Finding, Outcome
from . import wording
from .wording import printable

_COLOURS = {"mended": "green", "note": "cyan", "ignored": "cyan", "verified": "green"}
_COLOURS |= {"warning": "yellow", "unproved": "yellow", "suggestion": "yellow"}
_WIDTH, _LONGEST_LINE = 100, 200


def lines(outcome: Outcome, verbose: bool) -> Iterator[str]:
    """With colours, which `click.echo` strips where they do not belong."""
    for finding in outcome.findings:
        if verbose or finding.status != "ignored":
            yield from _finding(finding, verbose)
            yield ""
    for kernel in outcome.kernels:
        name = printable(f"{kernel.place}: {kernel.name}")
        if kernel.status == "unreached":
            why = kernel.reason or ("it was not run" if outcome.static else "no driver reached it")
            yield f"{name}: {click.style('unchecked', fg='yellow')}: {printable(why)}"
            if kernel.entry and (verbose or not outcome.static):
                yield f"    with your own operands, try {printable(kernel.entry)}"
        elif kernel.status == "skipped":
            yield f"{name}: skipped: {printable(kernel.reason)}"
        elif verbose:
            yield f"{name}: {kernel.status} ({kernel.accepted})"
    yield from (f"note: {printable(note)}" for note in outcome.notes)
    if written := [printable(file.path) for file in outcome.files if file.written]:
        which = ", ".join(written) if len(written) < 6 else wording.count(len(written), "file")
        yield f"Wrote {which}."
    elif outcome.files:
        yield "Nothing was written."
    if outcome.commits:
        where = f" on the branch {printable(outcome.branch)}" if outcome.branch else ""
        yield f"Made {wording.count(len(outcome.commits), 'commit')}{where}."
    yield click.style(wording.summary(outcome), bold=True)
    statuses = {finding.status for finding in outcome.findings}
    if "mendable" in statuses and not outcome.problems:
        yield "To see the whole patch, run `fix --dry-run` in place of `check`; to write it, `fix`."
    if "unproved" in statuses:
        yield "Suggestions are written only under --allow-unproved."


def problems(outcome: Outcome, verbose: bool) -> Iterator[str]:
    for problem in outcome.problems:
        yield from error(problem.message)
        if verbose:
            yield from (f"    {printable(line)}" for line in problem.detail.splitlines())


def error(message: str) -> Iterator[str]:
    first, *rest = message.split("\n")
    yield f"{click.style('error', fg='red', bold=True)}: {printable(first)}"
    yield from (f"    {printable(line)}" for line in rest)


def _finding(finding: Finding, verbose: bool) -> Iterator[str]:
    word = "error" if finding.remains else finding.status
    colour = _COLOURS.get(word, "red")
    heading = click.style(f"{word}[{finding.rule}]", fg=colour, bold=True)
    yield (
        f"{click.style(printable(str(finding.place)), bold=True)}: {heading}:"
        f" {printable(finding.cause)}"
    )
    yield from _excerpt(finding, colour)
    for label, text in wording.details(finding):
        if label == "compiler" and finding.targets:
            label = ", ".join(finding.targets)
        yield from _labelled(label, text)
        if finding.edit and label in ("mended", "edit", "suggestion"):
            yield from _diff(finding.edit.diff)
    if verbose or not finding.edit:
        for strategy, reason in finding.rejected if verbose or len(finding.rejected) == 1 else ():
            yield from _labelled("rejected", f"{strategy}: {reason}")
        if not verbose and len(finding.rejected) > 1:
            tried = ", ".join(dict.fromkeys(strategy for strategy, _ in finding.rejected))
            yield from _labelled("rejected", f"{tried} (-v says why)")


def _excerpt(finding: Finding, colour: str) -> Iterator[str]:
    place, line = finding.place, finding.source_line
    end = place.end_column - 1 if place.end_line == place.line else len(line)
    start = max(0, place.column - 1 - _LONGEST_LINE // 2)
    before, marked = _cells(line[start : place.column - 1]), _cells(line[start:end][:_LONGEST_LINE])
    yield f"{place.line:>5} | {_expanded(line[start : start + _LONGEST_LINE])}"
    yield f"      | {' ' * before}{click.style('^' * max(marked - before, 1), fg=colour)}"


def _expanded(text: str) -> str:
    return printable(text.replace("\f", "").expandtabs(4))


def _cells(text: str) -> int:
    visible = (c for c in _expanded(text) if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)


def _labelled(label: str, text: str) -> Iterator[str]:
    first, *rest = textwrap.wrap(
        f"{label}: {printable(text)}", _WIDTH - 4, break_long_words=False, break_on_hyphens=False
    )
    yield f"  {click.style(label, fg=_COLOURS.get(label), bold=True)}{first[len(label) :]}"
    yield from (f"    {line}" for line in rest)


def _diff(diff: str) -> Iterator[str]:
    rows = diff.split("\n")
    code = textwrap.dedent("\n".join(_expanded(row[1:]) for row in rows)).split("\n")
    for row, line in zip(rows, code, strict=True):
        yield click.style(f"    {row[:1]} {line}", fg="green" if row.startswith("+") else "red")
