"""The message of one rule's commit: the cause, the files, and the evidence."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence

from ..outcome import Finding
from . import wording

_WIDTH = 72


def compose(rule: str, findings: Sequence[Finding], jax: str) -> str:
    subject = f"Mend {rule} in {wording.count(len(findings), 'place')}"
    by_cause = defaultdict(list)
    for finding in findings:
        by_cause[finding.cause].append(finding)
    paragraphs = [subject]
    for cause, group in by_cause.items():
        paragraphs.append(_wrapped(f"Cause: {cause}."))
        paragraphs.append("\n".join(map(_item, group)))
    paragraphs.append(_wrapped(f"Made by pallas-fix with JAX {jax}. Nothing ran on a device."))
    return "\n\n".join(paragraphs) + "\n"


def _item(finding: Finding) -> str:
    assert finding.edit is not None
    edit, place = finding.edit, finding.place
    notes = [f"unproved: {finding.reason}"] * bool(finding.reason) + list(finding.warnings)
    text = "; ".join([f"{edit.strategy}: {wording.evidence(edit.evidence)}", *notes])
    return f"- {wording.printable(place.path)}:{place.line}\n{_wrapped(text, '  ')}"


def _wrapped(text: str, indent: str = "") -> str:
    wrapped = textwrap.fill(
        wording.printable(text),
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return wrapped.replace("\n#", "\n #")  # Git may take such a line for a comment.
