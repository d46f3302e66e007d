"""Runs drivers on revisions of the source, and keeps what they showed."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..probe.protocol import (
    Activity,
    Comparison,
    Driver,
    Failure,
    Launch,
    Refusal,
    Request,
    Response,
    Span,
)
from ..source.draft import Region, Revision
from ..targets import DEFAULT_TPU
from .settings import Settings
from .steps import Step
from .workers import Pool

_TESTS_PER_JOB = 24


class Job(NamedTuple):
    """What one worker runs in one go."""

    driver: Driver
    target: str
    tests: tuple[str, ...] | None


class Unit(NamedTuple):
    """The least that can be run again: a test, or a whole driver that has none."""

    job: Job
    test: str


@dataclass(frozen=True, eq=False)
class Sighting:
    """A launch, as one revision of the source gave it."""

    unit: Unit
    launch: Launch
    revision: Revision

    @property
    def key(self) -> tuple[Unit, object]:
        return self.unit, self.launch.id

    @property
    def target(self) -> str:
        return self.unit.job.target

    @property
    def is_accepted(self) -> bool:
        return self.launch.status in ("compiled", "lowered")

    @functools.cached_property
    def paths(self) -> frozenset[str]:
        return frozenset(span.path for span in (*self.launch.spans, *self.launch.callers))

    @functools.cached_property
    def site(self) -> Region | None:
        """Where it is refused, if that is known."""
        frames = self.launch.refusal.frames if self.launch.refusal else ()
        return self.revision.region_of(frames[0]) if frames else None

    def spans(self, regions: Iterable[Region]) -> list[Span]:
        return [self.revision.span(region) for region in regions if region.path in self.paths]

    def passes_through(self, regions: Iterable[Region]) -> bool:
        built_at = self.launch.callers[:1]
        return any(
            any(map(span.holds, self.launch.spans))
            or any(c.holds(span) or span.holds(c) for c in built_at)
            for span in self.spans(regions)
        )

    def is_refused_in(self, step: Step) -> bool:
        """In what the step wrote, as opposed to the operands that it kept."""
        frames = self.launch.refusal.frames if self.launch.refusal else ()
        written, kept = self.spans(step.regions), self.spans(step.operands)
        return any(
            any(span.holds(frame) for span in written)
            and not any(span.holds(frame) for span in kept)
            for frame in frames
        )


class Run(NamedTuple):
    revision: Revision
    sightings: list[Sighting]
    failures: list[Failure]
    checks: Mapping[str, Comparison]
    output: str

    def is_stale(self, revision: Revision) -> bool:
        """Whether its kernels come from an edited file, and it did not run this very text."""
        paths = {path for sighting in self.sightings for path in sighting.paths}
        edited = paths & {*revision.paths, *self.revision.paths}
        differs = (self.revision.view(path).text != revision.view(path).text for path in edited)
        return not paths.isdisjoint(revision.paths) and any(differs)


Observation = Mapping[Unit, Run]


def sightings(observation: Observation) -> Iterator[Sighting]:
    return (sighting for run in observation.values() for sighting in run.sightings)


class Observer:
    def __init__(self, pool: Pool, settings: Settings, root: str, jobs: int) -> None:
        self._pool, self._settings, self._root, self._jobs = pool, settings, root, jobs
        self._lost_tests: dict[Job, dict[str, Refusal]] = defaultdict(dict)

    def plan(
        self, drivers: Sequence[Driver], targets: Sequence[str], revision: Revision
    ) -> list[Job]:
        """Split test suites into jobs that can run side by side, and take this shard's."""
        whole = [Job(driver, target, None) for target in targets for driver in drivers]
        suites = [job for job in whole if job.driver.kind == "pytest"]
        requests = {job: self._request(job, revision)._replace(collect_only=True) for job in suites}
        collected = self._ask_all(requests)
        jobs = []
        for job in whole:
            by_file = defaultdict(list)
            for test in collected[job].tests if job in collected else ():
                by_file[test.partition("::")[0]].append(test)
            jobs += [job._replace(tests=c) for item in by_file.items() for c in _chunks(*item)] or [
                job
            ]
        index, count = self._settings.shard
        # By driver and file, so that one shard sees a kernel on every target.
        groups = sorted({(job.driver, _file(job)) for job in jobs})
        return [job for job in jobs if groups.index((job.driver, _file(job))) % count == index - 1]

    def observe(
        self,
        units: Collection[Unit],
        revision: Revision,
        reference: Revision | None,
        steps: Sequence[Step],
        earlier: Observation,
    ) -> Observation:
        """`earlier`, with these units run again on `revision`."""
        tests = defaultdict(set)
        for job, test in units:
            tests[job].add(test)
        base = _verification(revision, reference, steps)
        requests = {}
        for job, names in tests.items():
            is_whole = not all("::" in name for name in names)
            narrowed = job if is_whole else job._replace(tests=tuple(sorted(names)))
            requests[job] = self._request(narrowed, revision)._replace(**base)
        observation = dict(earlier)
        for job, response in self._ask_all(requests).items():
            is_whole = requests[job].tests == job.tests
            for unit in [u for u in observation if u.job == job and (is_whole or u in units)]:
                del observation[unit]
            observation.update(_runs(job, tests[job], response, revision))
        return observation

    def _request(self, job: Job, revision: Revision) -> Request:
        settings = self._settings
        return Request(
            job.driver,
            job.target,
            self._root,
            job.tests,
            takes_unnamed=bool(settings.targets) or job.target == DEFAULT_TPU,
            compile=settings.verify != "lower",
            cache=settings.cache_folder,
            sources=revision.sources,
        )

    def _ask_all(self, requests: Mapping[Job, Request]) -> dict[Job, Response]:
        def ask(job: Job) -> Response:
            def progress(activity: Activity) -> None:
                label = activity.label or job.driver.label
                self._settings.progress(f"{job.target}: {activity.kind} {label}")

            # A test that hangs only with an edit must not be held against the next edit.
            lost = self._lost_tests[job]
            lost = lost if requests[job].reference is None else dict(lost)
            return self._pool.ask(requests[job], self._settings.timeout, progress, lost)

        if len(requests) <= 1 or self._jobs == 1:
            return {job: ask(job) for job in requests}
        executor = ThreadPoolExecutor(self._jobs)
        try:
            return dict(zip(requests, executor.map(ask, requests), strict=True))
        finally:  # Without waiting: on Ctrl-C, closing the pool is what ends the threads.
            executor.shutdown(wait=False, cancel_futures=True)


def _file(job: Job) -> str:
    return job.tests[0].partition("::")[0] if job.tests else ""


def _chunks(file: str, tests: list[str]) -> list[tuple[str, ...]]:
    if len(tests) <= _TESTS_PER_JOB:
        return [(file,)]
    return [tuple(tests[i : i + _TESTS_PER_JOB]) for i in range(0, len(tests), _TESTS_PER_JOB)]


def _verification(
    revision: Revision, reference: Revision | None, steps: Sequence[Step]
) -> dict[str, Any]:
    def spans(step: Step) -> tuple[Span, ...]:
        return tuple(map(revision.span, step.regions))

    if reference is None:
        return {}
    # Those that have no expression to fall back on go first.
    unseen = sorted((s for s in steps if not s.is_visible), key=lambda s: bool(s.check_keys))
    return {
        "reference": reference.sources,
        "watched": {step.number: spans(step) for step in unseen},
        "inexact": tuple(span for step in steps if step.rewrite.ulps for span in spans(step)),
        "products": tuple(span for step in steps if step.rewrite.if_wraps for span in spans(step)),
        "checks": tuple(check for step in steps for check in step.checks(revision)),
    }


def _runs(
    job: Job, tests: Iterable[str], response: Response, revision: Revision
) -> dict[Unit, Run]:
    named = [*tests, *(x.id[0] for x in response.launches), *(x.test for x in response.failures)]
    runs = {
        Unit(job, test): Run(revision, [], [], response.checks, response.output) for test in named
    }
    for launch in response.launches:
        unit = Unit(job, launch.id[0])
        runs[unit].sightings.append(Sighting(unit, launch, revision))
    for failure in response.failures:
        runs[Unit(job, failure.test)].failures.append(failure)
    return runs
