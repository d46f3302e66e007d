"""Writes `docs/rules.md` from the rules and their fixtures."""

import difflib
import re

from pallas_fix.rules import all_rules

from . import fixtures

_OPENING = """\
# Rules

`pallas-fix explain RULE` prints the same text. Each example is a fixture, shown without the imports
and helpers that its edit adds. `python -m tests.regenerate` writes this page.
"""
_ADDED = re.compile(r"(?m)^(?:import|from) .*\n|^def _\w+\(.*\n(?:(?: .*)?\n)*|^\n")


def _example(fixture):
    old, new = (_ADDED.sub("", p.read_text()).splitlines() for p in (fixture.path, fixture.after))
    rows = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]
    return ["```diff", *(row for row in rows if not row.startswith("@@")), "```", ""]


def _section(rule):
    yield from (f"## {rule.name}", "", rule.text, "")
    if rule.strategies:
        yield from ("| Rewrite | What it does |", "|---|---|")
        yield from (*(f"| `{name}` | {text} |" for name, text in rule.strategies.items()), "")
    if rule.advice:
        yield from (f"Where no edit is made: {rule.advice}", "")
    own = [fixture for fixture in fixtures.of_every_jax() if fixture.rule == rule.name]
    if mended := [fixture for fixture in own if fixture.expects == "mended"]:
        yield from _example(mended[-1])
    links = (f"[{f.path.stem}](../fixtures/{f}.py)" for f in own)
    yield from (f"Fixtures: {', '.join(links)}.", "")


def page():
    rules = sorted(all_rules().values(), key=lambda rule: rule.name)
    lines = [_OPENING, "| Rule | Fault | Edits |", "|---|---|---|"]
    for rule in rules:
        summary, edits = rule.text.partition("\n")[0], "yes" if rule.strategies else "no"
        lines.append(f"| [{rule.name}](#{rule.name}) | {summary} | {edits} |")
    return "\n".join([*lines, "", *(line for rule in rules for line in _section(rule))])
