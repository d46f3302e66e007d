"""Printing: colour only where it is wanted, and progress only on a terminal."""

import os
import sys
import threading
from collections.abc import Iterable
from typing import NoReturn

import click

_lock = threading.Lock()


def _is_live() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def show(lines: Iterable[str], *, err: bool = False) -> None:
    progress("")
    stream = sys.stderr if err else sys.stdout
    encoding = stream.encoding or "utf-8"
    text = (
        "".join(f"{line}\n" for line in lines).encode(encoding, "backslashreplace").decode(encoding)
    )
    click.echo(text, nl=False, err=err, color=False if os.environ.get("NO_COLOR") else None)


def announce(message: str) -> None:
    from ..report.wording import printable

    show([printable(message)], err=True)


def progress(message: str) -> None:
    if _is_live():
        from ..report.wording import printable

        width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        # Without escape codes, so that NO_COLOR leaves none at all.
        with _lock:
            click.echo(f"\r{printable(message)[: width - 1]:<{width - 1}}\r", nl=False, err=True)


def fail(message: str, status: int = 2) -> NoReturn:
    from ..report.text import error

    show(error(message), err=True)
    sys.exit(status)
