"""Everything that a user can choose about a run, checked before anything is done."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from ..errors import PallasFixError, unknown
from ..rules import all_rules
from ..rules.rule import Rule
from ..targets import TARGETS


class Settings(NamedTuple):
    paths: Sequence[str] = (".",)
    root: str = "."  # The project's folder, which `exclude` is relative to.
    workdir: str = "."  # Where drivers run.
    targets: Sequence[str] = ()
    entries: Sequence[str] = ()
    runs: Sequence[str] = ()
    static: bool = False
    select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    exclude: Sequence[str] = ()
    strategies: Mapping[str, str] = {}
    verify: Literal["compile", "lower"] | None = None  # None: compile where that is possible.
    allow_unproved: bool = False
    assume_dtypes: bool = False
    strict: bool = False
    python: str | None = None
    min_jax: str | None = None
    jobs: int | None = None
    timeout: float = 120.0
    cache: bool = True
    shard: tuple[int, int] = (1, 1)
    rules: Mapping[str, Rule] | None = None  # None: the built-in ones.
    # Told what will run, and what is running now.
    announce: Callable[[str], None] = lambda message: None
    progress: Callable[[str], None] = lambda message: None

    @property
    def catalogue(self) -> Mapping[str, Rule]:
        return self.rules or all_rules()

    def mends(self, rule: str) -> bool:
        return rule not in self.ignore and (not self.select or rule in self.select)

    @property
    def cache_folder(self) -> str | None:
        from .. import __version__

        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        return os.path.join(home, "pallas-fix", __version__) if self.cache else None

    def validate(self) -> None:
        for target in self.targets:
            if target not in TARGETS:
                raise unknown("target", target, list(TARGETS))
        for name in (*self.select, *self.ignore, *self.strategies):
            if name not in self.catalogue:
                raise unknown("rule", name, sorted(self.catalogue))
        for name, strategy in self.strategies.items():
            if strategy not in (known := self.catalogue[name].strategies):
                raise unknown(f"{name} strategy", strategy, list(known) or ["(it has none)"])
        if self.static and (self.entries or self.runs):
            raise PallasFixError("--static runs no code, so it takes no --entry or --run")
        if self.verify not in (None, "compile", "lower"):
            raise unknown("level of verification", str(self.verify), ["compile", "lower"])
        if not 0 < self.timeout < 1e6 or (self.jobs is not None and self.jobs < 1):
            raise PallasFixError("--timeout and --jobs must be positive numbers")
        if not 1 <= self.shard[0] <= self.shard[1]:
            raise PallasFixError("--shard takes I/N, with I from 1 to N")
        if self.min_jax is not None and not re.fullmatch(
            r"[0-9]{1,9}(\.[0-9]{1,9})*", self.min_jax
        ):
            raise PallasFixError(f"--min-jax takes a version such as 0.8.0, not {self.min_jax!r}")
