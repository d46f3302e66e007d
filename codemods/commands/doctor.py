"""`doctor`: which JAX this is, and what can be compiled and compared with it."""

import sys

import click

from .. import __version__
from ..targets import TARGETS
from . import options, terminal


@click.command()
@options.python
def doctor(python: str | None) -> None:
    """Show which JAX is used, and try each target's compiler on a small kernel."""
    from ..engine import project
    from ..engine.health import examine
    from ..engine.workers import Pool

    with Pool(python and project.interpreter(python)) as pool:
        environment = pool.environment()
        packages = ", ".join(f"{name} {version}" for name, version in environment.packages.items())
        terminal.show([f"pallas-fix {__version__}, Python {environment.python}", packages, ""])
        is_healthy = True
        for target in TARGETS.values():
            terminal.progress(f"trying {target.name}")
            works, words = examine(pool, target, environment)
            terminal.show([f"{target.name:9}{click.style(words, fg=None if works else 'red')}"])
            is_healthy &= works
    terminal.show(
        ["", "Numerics are compared on the CPU, in JAX's interpreters. No device is used."]
    )
    sys.exit(0 if is_healthy else 2)
