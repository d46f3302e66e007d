"""One run, from settings to an outcome. Nothing is written here."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..errors import PallasFixError
from ..outcome import FORMAT_VERSION, Outcome, Problem, Summary
from ..probe.protocol import Driver, Environment
from ..rules.rule import Project, version
from ..source.draft import Draft, Revision
from ..source.files import Tree
from ..targets import DEFAULT_GPU, DEFAULT_TPU, TARGETS
from . import drivers, inventory, project
from .cases import Case, Docket
from .findings import findings
from .loop import Loop
from .observer import Observation, Observer, Sighting, sightings
from .scan import Scan, scan
from .settings import Settings

if TYPE_CHECKING:
    from .workers import Pool

EXTRAS = {"tpu": "tpu", "gpu": "cuda"}
_MOST_JOBS = 8


class Result(NamedTuple):
    outcome: Outcome
    final: Revision  # The text to write.
    kept: list[Case]
    groups: list[set[str]]  # Files that were verified together, and so are written together.


def run(settings: Settings, *, fixing: bool, pool: "Pool | None" = None) -> Result:
    settings.validate()
    root, workdir = os.path.realpath(settings.root), os.path.realpath(settings.workdir)
    tree = Tree(settings.paths, root, settings.exclude)
    python = settings.python and project.interpreter(settings.python)
    with contextlib.chdir(workdir):
        named = [*map(drivers.entry, settings.entries), *map(drivers.command, settings.runs)]
    jax = project.installed_jax(python)
    oldest = [settings.min_jax] if settings.min_jax else project.required_jax(root) or [jax]
    facts = Project(
        tuple(settings.targets), version(jax), min(map(version, oldest)), settings.assume_dtypes
    )
    draft, docket = Draft(), Docket(tree, settings, facts)
    notes: list[str] = []

    with contextlib.ExitStack() as stack:
        if pool is None and not settings.static:
            from .workers import Pool

            pool = stack.enter_context(Pool(python))
            if named:
                pool.warm_up()
        found = scan(draft, docket)
        targets = tuple(dict.fromkeys(settings.targets)) or (
            DEFAULT_TPU,
            *[DEFAULT_GPU] * found.imports_gpu,
        )
        chosen = [] if settings.static else _drivers(named, tree, found, workdir)
        observer = None
        if chosen and pool is not None:
            settings.announce(
                f"Running for {', '.join(targets)}: " + "; ".join(d.label for d in chosen)
            )
            jobs = settings.jobs or min(_cores(), _MOST_JOBS)
            observer = Observer(pool, settings, workdir, jobs)
            pool.warm_up(
                min(
                    jobs,
                    2 if any(d.kind == "pytest" for d in chosen) else len(chosen) * len(targets),
                )
            )
            notes += _lowering_only(pool.environment(), settings, targets, docket)
        loop = Loop(draft, docket, observer)
        if observer:
            loop.mend(observer.plan(chosen, targets, loop.revision()))
        final = loop.settle(settings.allow_unproved)

    seen = list(sightings(loop.fullest))
    kernels = inventory.kernels(
        found.kernels, seen, docket.cases, loop.kept, tree, draft.revision()
    )
    notes += dict.fromkeys(inventory.caveats(seen, draft.revision()))
    problems = [*map(Problem, dict.fromkeys(docket.problems)), *_failures(loop.fullest, notes)]
    outcome = Outcome(
        FORMAT_VERSION,
        0,
        () if settings.static else targets,
        jax,
        settings.static,
        Summary(0, 0, 0, 0, 0, 0),
        tuple(findings(docket.cases, loop.kept if fixing else (), draft)),
        tuple(sorted(kernels, key=lambda kernel: kernel.place)),
        (),
        tuple(problems),
        tuple(notes),
    )
    return Result(
        concluded(_without_drivers(outcome, settings, docket, bool(chosen)), settings),
        final,
        loop.kept,
        _groups(final, seen),
    )


def _groups(final: Revision, seen: Sequence[Sighting]) -> list[set[str]]:
    groups: list[set[str]] = []
    together = [*(final.draft.paths[edit] for edit in final.edits), *(s.paths for s in seen)]
    for paths in dict.fromkeys(frozenset(paths).intersection(final.paths) for paths in together):
        joined = set(paths).union(*(group for group in groups if group & paths))
        groups = [*(group for group in groups if not group & paths), joined]
    return sorted(filter(None, groups), key=min)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _drivers(named: list[Driver], tree: Tree, found: Scan, workdir: str) -> list[Driver]:
    with contextlib.chdir(workdir):
        if named:  # A file that does not parse has been reported; running it would say it twice.
            return [
                d for d in named if found.broken.isdisjoint(map(os.path.realpath, d.arguments[:1]))
            ]
        return drivers.defaults(tree, {k.launch.path for k in found.kernels if k.launch})


def _lowering_only(
    environment: Environment, settings: Settings, targets: Sequence[str], docket: Docket
) -> Iterator[str]:
    missing = [name for name in targets if TARGETS[name].platform not in environment.compilers]
    docket.lowered = targets if settings.verify == "lower" else missing
    for platform in dict.fromkeys(TARGETS[name].platform for name in missing):
        which = ", ".join(name for name in missing if TARGETS[name].platform == platform)
        cure = f"install pallas-fix with the `{EXTRAS[platform]}` extra (see `pallas-fix doctor`)"
        if settings.verify == "compile":
            raise PallasFixError(f"--verify compile: the compiler for {which} is missing; {cure}")
        if settings.verify is None:
            yield (
                f"Kernels were only lowered for {which}, which misses many refusals. To compile"
                f" them, {cure}."
            )


def _failures(observation: Observation, notes: list[str]) -> list[Problem]:
    problems = {}
    for unit, run in observation.items():
        for failure in run.failures:
            who = unit.test or f"the driver `{unit.job.driver.label}`"
            if failure.starved:
                note = (
                    f"{who} stopped after a kernel that cannot run on the CPU, so later kernels"
                    " may be missed."
                )
                notes += [note] * (note not in notes)
            else:
                message = f"{who} failed: {failure.message}"
                problems[message] = Problem(message, failure.traceback or run.output)
    return list(problems.values())


def _without_drivers(
    outcome: Outcome, settings: Settings, docket: Docket, has_drivers: bool
) -> Outcome:
    """Kernels that nothing reached are a problem, unless the source alone gave something to do."""
    is_none_reached = outcome.kernels and all(k.status == "unreached" for k in outcome.kernels)
    has_work = any(not case.is_optional or case.step for case in docket.cases)
    if settings.static or not is_none_reached or has_work or settings.shard[1] > 1:
        return outcome
    if outcome.problems and has_drivers:
        return outcome
    message = "no driver reached any kernel, so nothing was checked; name one with --entry or --run"
    return outcome._replace(problems=(*outcome.problems, Problem(message)))


def concluded(outcome: Outcome, settings: Settings) -> Outcome:
    """With its summary and exit status worked out."""
    statuses: list[str] = [kernel.status for kernel in outcome.kernels]
    reached = len(statuses) - statuses.count("unreached")
    summary = Summary(
        len(statuses), reached, *map(statuses.count, ("sound", "mended", "left", "skipped"))
    )
    fails = any(f.remains for f in outcome.findings) or (
        settings.strict and reached < len(statuses)
    )
    return outcome._replace(summary=summary, exit_status=2 if outcome.problems else int(fails))
