"""The options that `check`, `fix` and `migrate` share."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

from ..targets import TARGETS

Command = TypeVar("Command", bound=Callable[..., Any])


def _split(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.strip() for value in values for name in value.split(","))


def _strategies(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in value for value in values):
        raise click.BadParameter("it takes RULE=NAME, as in unsigned-dot=zero-point")
    return dict(value.split("=", 1) for value in values)


def _shard(_: click.Context, __: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    if match := re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", value):
        return int(match[1]), int(match[2])
    raise click.BadParameter("it takes I/N, as in 2/4")


def complete_targets(_: click.Context, __: click.Parameter, start: str) -> list[str]:
    return [name for name in TARGETS if name.startswith(start)]


def complete_rules(_: click.Context, __: click.Parameter, start: str) -> list[str]:
    from ..rules import all_rules

    return sorted(name for name in all_rules() if name.startswith(start))


def _complete_strategies(_: click.Context, __: click.Parameter, start: str) -> list[str]:
    from ..rules import all_rules

    pairs = (
        f"{name}={strategy}" for name, rule in all_rules().items() for strategy in rule.strategies
    )
    return sorted(pair for pair in pairs if pair.startswith(start))


def _many(*names: str, metavar: str, help: str, **more: Any) -> Callable[[Command], Command]:
    return click.option(*names, metavar=metavar, multiple=True, help=help, **more)


def _flag(*names: str, help: str) -> Callable[[Command], Command]:
    return click.option(*names, is_flag=True, help=help)


python = click.option("--python", metavar="PATH", help="Verify in this environment, with its JAX.")

_SHARED: list[Callable[[Any], Any]] = [
    _many(
        "--target",
        "targets",
        metavar="CHIP",
        callback=_split,
        shell_complete=complete_targets,
        help=(
            f"Compile for this chip: {', '.join(TARGETS)}. Default: tpu-v5e, and h100 if a GPU"
            " backend is imported."
        ),
    ),
    _many(
        "--entry",
        "entries",
        metavar="FILE:EXPR",
        help="Reach kernels by evaluating EXPR in FILE; there, uint8[128,256] makes an array.",
    ),
    _many(
        "--run",
        "runs",
        metavar="CMD",
        help="Reach kernels by running 'pytest ...', 'python script.py' or 'python -m ...'.",
    ),
    _flag("--static", help="Run none of your code; report what the source alone proves."),
    _flag("--configured", help="Run the drivers in [tool.pallas-fix], and never default ones."),
    _many(
        "--select",
        metavar="RULE",
        callback=_split,
        shell_complete=complete_rules,
        help="Mend with these rules only.",
    ),
    _many(
        "--ignore",
        metavar="RULE",
        callback=_split,
        shell_complete=complete_rules,
        help="Do not mend with these rules.",
    ),
    _many("--exclude", metavar="PATTERN", help="Leave out files that match, as in .gitignore."),
    _many(
        "--strategy",
        "strategies",
        metavar="RULE=NAME",
        callback=_strategies,
        shell_complete=_complete_strategies,
        help="Use this rewrite only.",
    ),
    click.option(
        "--verify",
        type=click.Choice(["compile", "lower"]),
        help="How far to take the target check. Default: compile, where installed.",
    ),
    _flag(
        "--assume-dtypes",
        help="The dtypes seen are the only ones: write plain edits, with an assert.",
    ),
    click.option(
        "--min-jax",
        metavar="VERSION",
        help="Write no name that this JAX lacks. Default: the project's requirement.",
    ),
    python,
    _flag("--strict", help="Count a kernel that no driver reached as a failure."),
    click.option(
        "--format",
        "style",
        type=click.Choice(["text", "json", "sarif", "github"]),
        default="text",
        help="How to report.",
    ),
    click.option(
        "-j",
        "--jobs",
        type=click.IntRange(1),
        metavar="N",
        help="Workers to run at once. Default: one a core, at most 8.",
    ),
    click.option(
        "--shard",
        metavar="I/N",
        callback=_shard,
        help="Take the I-th of N parts of the drivers, for a CI matrix.",
    ),
    click.option(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="Limit for each driver, test, compile and comparison. Default: 120.",
    ),
    _flag("--no-cache", help="Compile everything again."),
    _flag(
        "-v",
        "--verbose",
        help="Also show rejected rewrites, sound kernels and drivers' tracebacks.",
    ),
]
allow_unproved: Callable[[Any], Any] = _flag(
    "--allow-unproved", help="Also write edits that could not be verified."
)
dry_run: Callable[[Any], Any] = _flag(
    "--dry-run", help="Write nothing; print a patch for `git apply`."
)


def shared(command: Command) -> Command:
    for option in reversed(_SHARED):
        command = option(command)
    return command
