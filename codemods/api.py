"""The Python API. The commands are thin layers over the same functions."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

from .engine import config
from .engine.run import Result, run
from .outcome import Outcome
from .source import writing
from .source.files import shown


class Options(TypedDict, total=False):
    """As the command line's options. What is left out comes from `[tool.pallas-fix]`."""

    targets: Sequence[str]
    entries: Sequence[str]
    runs: Sequence[str]
    static: bool
    select: Sequence[str]
    ignore: Sequence[str]
    exclude: Sequence[str]
    strategies: Mapping[str, str]
    verify: Literal["compile", "lower"]
    allow_unproved: bool
    assume_dtypes: bool
    strict: bool
    python: str
    min_jax: str
    jobs: int
    timeout: float
    cache: bool
    shard: tuple[int, int]


Path = str | os.PathLike[str]


def check(*paths: Path, **options: Unpack[Options]) -> Outcome:
    """Report faults, with the edits that would mend them. Writes nothing.

    Raises PallasFixError for bad usage. Trouble with one file or driver is in `problems`.
    """
    return execute(_given(paths, options), "check")[0]


def fix(
    *paths: Path, dry_run: bool = False, commit: bool = False, **options: Unpack[Options]
) -> Outcome:
    """As `check`, and write the verified edits: to the files, or also to a commit per rule."""
    return execute(
        _given(paths, options), "preview" if dry_run else "commit" if commit else "write"
    )[0]


def _given(paths: Sequence[Path], options: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in options.items():
        if name not in Options.__annotations__:
            raise TypeError(f"unknown option {name!r}")
        if isinstance(value, str) and name not in ("verify", "python", "min_jax"):
            raise TypeError(f"{name} cannot be a string")
    return {**options, "paths": tuple(map(os.fspath, paths))}


def execute(
    given: Mapping[str, Any],
    action: Literal["check", "preview", "write", "commit"],
    branch: str | None = None,
) -> tuple[Outcome, Result]:
    settings = config.resolve(given)
    settings.validate()
    repository = None
    if action == "commit" and os.path.exists(settings.paths[0]):
        from .source.repository import Repository

        repository = Repository(os.path.realpath(settings.paths[0]), branch)
    for path in writing.recover():
        settings.announce(f"Put {shown(path)} back: an earlier run was killed while writing it.")
    result = run(settings, fixing=action != "check")
    if not result.kept:
        return result.outcome, result
    from .engine import delivery

    if repository is not None:
        return delivery.commit(result, settings, repository, branch), result
    return delivery.write(result, settings) if action == "write" else delivery.previewed(
        result
    ), result
