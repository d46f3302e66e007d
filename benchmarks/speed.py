"""Start-up, a static check and one verified fix, each beside its yardstick in the same run.

It needs `ruff` and `django-upgrade` in this environment.
"""

import importlib.util
import shutil
import statistics
import sys
from pathlib import Path

from tests.support import ROOT, TOOL, fixtures

from . import harness


def medians(commands, rounds, **more):
    """The commands take turns, so that a busy moment slows them all."""
    costs = [[harness.measure(command, **more) for command in commands] for _ in range(rounds)]
    return [
        harness.Cost(
            *(
                statistics.median(getattr(c, f) for c in runs)
                for f in ("seconds", "cpu", "megabytes")
            ),
            runs[0].status,
            runs[0].output,
        )
        for runs in zip(*costs, strict=True)
    ]


def beside(name):
    return str(Path(TOOL).with_name(name))


def start_up():
    one_file = fixtures.named("unsigned-dot/zero_point").path
    quick = [["--help"], ["explain", "unsigned-dot"], ["check", "--static", one_file]]
    empty, *costs = medians([[sys.executable, "-c", ""], *([TOOL, *q] for q in quick)], 15)
    for arguments, cost in zip(quick, costs, strict=True):
        print(
            f"{arguments[0]}: {cost.seconds:.3f} s,",
            f"{cost.seconds / empty.seconds:.1f} times an empty Python",
        )


def static_check(folder):
    package = Path(importlib.util.find_spec("jax").origin).parent
    shutil.copytree(package, folder / "jax", ignore=shutil.ignore_patterns("*.pyc"))
    files = sorted(map(str, folder.rglob("*.py")))
    commands = [
        [TOOL, "check", "--static", "--no-cache", "jax"],
        [beside("ruff"), "check", "--no-cache", "jax"],
        [beside("django-upgrade"), "--check", *files],
    ]
    ours, ruff, django = medians(commands, 5, cwd=folder)
    assert "kernels found" in ours.output
    print(f"--static on {len(files)} files: {ours.cpu:.2f} s of CPU,", end=" ")
    print(f"{ours.cpu / ruff.cpu:.2f} times ruff, {ours.cpu / django.cpu:.2f} times django-upgrade")


def one_fix(folder):
    fixture = fixtures.named("unsigned-dot/zero_point")
    shutil.copy(fixture.path, folder / "k.py")
    commands = [
        [TOOL, "fix", "--dry-run", "--no-cache", folder / "k.py"],
        [sys.executable, "-m", "benchmarks.floor", fixture.path, fixture.after],
    ]
    ours, floor = medians(commands, 5, cwd=ROOT, memory=True)
    assert (ours.status, floor.status) == (0, 0)
    print(f"one verified fix: {ours.seconds:.1f} s and {ours.megabytes:.0f} MB,", end=" ")
    print(f"{ours.seconds / floor.seconds:.2f} times the floor ({floor.seconds:.1f} s)")


if __name__ == "__main__":
    start_up()
    for benchmark in (static_check, one_fix):
        with harness.scratch() as scratch:
            benchmark(scratch)
