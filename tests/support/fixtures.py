"""Reads `fixtures/`, and mends a kernel in this process, on workers that stay warm."""

import argparse
import re
import shlex
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from pallas_fix.engine.delivery import as_patch
from pallas_fix.engine.run import run
from pallas_fix.engine.settings import Settings
from pallas_fix.outcome import Outcome

from . import ROOT

JAX = version("jax")

_parser = argparse.ArgumentParser()
_parser.add_argument("--target", dest="targets", action="append")
_parser.add_argument("--select", action="append", default=[])
_parser.add_argument("--strategy", dest="strategies", type=lambda pair: dict([pair.split("=")]))
_parser.add_argument("--min-jax")
_parser.add_argument("--assume-dtypes", action="store_true")
_parser.add_argument("--allow-unproved", action="store_true")


class Fixture(NamedTuple):
    path: Path

    def __str__(self):
        return f"{self.rule}/{self.path.stem}"

    @property
    def rule(self):
        return self.path.parent.name

    @property
    def expects(self):
        return next((word for word in ("sound", "left") if f"/{word}_" in str(self)), "mended")

    @property
    def after(self):
        return self.path.with_suffix(".after.py") if self.expects == "mended" else self.path

    def header(self, name):
        found = re.search(rf"^{name}: (.*)", self.path.read_text(), re.MULTILINE)
        return found[1] if found else ""

    @property
    def options(self):
        parsed = vars(_parser.parse_args(shlex.split(self.header("Options"))))
        return {name: value for name, value in parsed.items() if value}


def named(name):
    return Fixture(ROOT / "fixtures" / f"{name}.py")


def of_every_jax():
    paths = sorted(ROOT.glob("fixtures/*/*.py"))
    return [Fixture(path) for path in paths if not path.name.endswith(".after.py")]


def applicable(expects=None):
    """Those whose fault the installed JAX has."""
    return [
        fixture
        for fixture in of_every_jax()
        if JAX in SpecifierSet(fixture.header("JAX")) and expects in (None, fixture.expects)
    ]


class Mended(NamedTuple):
    outcome: Outcome
    data: bytes
    patch: bytes


def mend(data, folder, pool, entry="run(*inputs())", **options):
    """What `fix` would make of a file with these bytes."""
    path = Path(folder, "kernel.py").resolve()
    path.write_bytes(data)
    place = {"paths": [str(path)], "root": str(folder), "workdir": str(folder)}
    settings = Settings(**place, entries=[f"kernel.py:{entry}"], jobs=1, **options)
    result = run(settings, fixing=True, pool=pool)
    text = result.final.view(str(path)).text
    return Mended(result.outcome, result.final.draft.file(str(path)).encode(text), as_patch(result))
