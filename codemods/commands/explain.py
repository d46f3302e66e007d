"""`explain`: a rule by its name, or by an error that someone pasted."""

import re
import sys
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from ..errors import PallasFixError, unknown
from . import options, terminal

if TYPE_CHECKING:
    from ..rules.rule import Rule

_MOST_READ = 1_000_000
_DECORATION = re.compile(r"\x1b\[[0-9;]*m|^(?:E|>+)(?= )", re.MULTILINE)  # Colours, pytest, quotes.


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument(
    "words", nargs=-1, metavar="[RULE | ERROR | -]", shell_complete=options.complete_rules
)
def explain(words: tuple[str, ...]) -> None:
    """Explain a rule, or a pasted error or traceback (`-` reads it from standard input).

    With no argument, list the rules.
    """
    from ..rules import all_rules

    rules, text = all_rules(), " ".join(words)
    if text == "-" or (not text and _is_piped()):
        text = sys.stdin.buffer.read(_MOST_READ).decode(errors="replace")
    if not text.strip():
        terminal.show(f"{name:22}{rules[name].text.splitlines()[0]}" for name in sorted(rules))
    else:
        terminal.show(["\n\n".join("\n".join(page(rule)) for rule in recognise(text))])


def _is_piped() -> bool:
    import select

    # Only what is there already, or soon: an idle pipe must not hold up the list of rules.
    return not sys.stdin.isatty() and bool(select.select([sys.stdin], [], [], 0.5)[0])


def recognise(text: str) -> "list[Rule]":
    from ..rules import all_rules

    rules, flat = all_rules(), " ".join(_DECORATION.sub("", text[-_MOST_READ:]).split())
    if (name := flat.lower().replace("_", "-")) in rules:
        return [rules[name]]
    if found := [r for r in rules.values() if any(re.search(e, flat) for e in r.errors)]:
        # A rule that only gives general advice has nothing to add to one that mends.
        return [rule for rule in found if rule.order < 90] or found[:1]
    if " " not in flat and len(flat) < 60:
        raise unknown("rule", flat, sorted(rules))
    raise PallasFixError(
        "no rule knows this error. `pallas-fix check FILE` finds its place in the kernel, and"
        " `pallas-fix explain` lists the rules"
    )


def page(rule: "Rule") -> Iterator[str]:
    yield f"{click.style(rule.name, bold=True)}: {rule.text}"
    if rule.strategies:
        yield f"\nRewrites (choose one with --strategy {rule.name}=NAME):"
        for name, description in rule.strategies.items():
            yield textwrap.fill(
                description, 96, initial_indent=f"  {name:18}", subsequent_indent=" " * 20
            )
    if rule.advice:
        yield "\n" + textwrap.fill(f"Where no edit is made: {rule.advice}", 96)
