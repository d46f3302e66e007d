"""`check`, `fix` and `migrate`."""

import os
import sys
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import click

from ..errors import PallasFixError
from . import options, terminal

if TYPE_CHECKING:
    from ..outcome import Outcome

_paths = click.argument("paths", nargs=-1, type=click.Path(readable=False), metavar="[PATH]...")


@click.command()
@_paths
@options.shared
def check(**given: Any) -> None:
    """Report the faults under PATH, and write nothing.

    With no --entry or --run, a named file runs as a script, and a folder is driven by those of
    its tests that import kernels.
    """
    _run("check", given)


@click.command()
@_paths
@options.dry_run
@click.option("--commit", is_flag=True, help="Also commit the edits, a commit for each rule.")
@options.allow_unproved
@options.shared
def fix(dry_run: bool, commit: bool, **given: Any) -> None:
    """Mend the faults under PATH, in place. Only verified edits are written."""
    if dry_run and commit:
        raise click.UsageError("--dry-run writes nothing, so it cannot --commit")
    _run("preview" if dry_run else "commit" if commit else "write", given)


@click.command()
@click.argument("repo", default=".", type=click.Path(exists=True, file_okay=False))
@click.option(
    "--branch", default="pallas-fix/migrate", show_default=True, help="The branch to make."
)
@click.option(
    "--report", type=click.Path(dir_okay=False), help="Write a Markdown report for a pull request."
)
@options.dry_run
@options.allow_unproved
@options.shared
def migrate(repo: str, branch: str, report: str | None, dry_run: bool, **given: Any) -> None:
    """Mend a whole repository on a new branch, with a commit for each rule.

    Drivers run in REPO, so --entry and --run are relative to it.
    """
    if report is not None and not os.access(os.path.dirname(os.path.abspath(report)), os.W_OK):
        raise PallasFixError(f"--report {report}: its folder does not exist, or is read-only")
    _run(
        "preview" if dry_run else "commit",
        {**given, "paths": (repo,), "workdir": repo},
        branch,
        report,
    )


def _run(
    action: Literal["check", "preview", "write", "commit"],
    given: dict[str, Any],
    branch: str | None = None,
    report: str | None = None,
) -> NoReturn:
    from ..api import execute

    style, verbose = given.pop("style"), given.pop("verbose")
    chosen = {name: value for name, value in given.items() if value or type(value) in (float, str)}
    chosen["cache"] = not chosen.pop("no_cache", False)
    chosen.update(announce=terminal.announce, progress=terminal.progress)
    outcome, result = execute(chosen, action, branch)
    # A patch has stdout to itself. The formats for programs hold it, or are asked for instead.
    prints_patch = action == "preview" and style == "text"
    _report(outcome, style, verbose, err=prints_patch)
    if prints_patch and outcome.files:
        from ..engine.delivery import as_patch

        click.echo(as_patch(result), nl=False)
    if report is not None:
        from ..report import markdown

        with open(report, "w", encoding="utf-8") as file:
            file.write(markdown.render(outcome))
    sys.exit(outcome.exit_status)


def _report(outcome: "Outcome", style: str, verbose: bool, err: bool) -> None:
    from ..report import text

    if style == "text":
        terminal.show(text.lines(outcome, verbose), err=err)
    else:
        from ..report import machine

        terminal.show([getattr(machine, f"as_{style}")(outcome)])
    terminal.show(text.problems(outcome, verbose), err=True)
