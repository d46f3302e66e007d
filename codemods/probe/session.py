"""Answers the engine's requests: record, compile, compare.

Requests are complete in themselves, so a worker can be replaced at any time. What a session
remembers only saves it work.
"""

import collections
import contextlib
import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import jax
import numpy as np

from ..targets import TARGETS
from . import (
    compilers,
    drivers,
    expressions,
    frames,
    isolating,
    kernels,
    miscompiles,
    overlay,
    readings,
)
from .cache import Cache
from .internals import hooks, launches, posing
from .internals.launches import Call
from .protocol import (
    READINGS,
    Activity,
    Check,
    Comparison,
    Launch,
    Refusal,
    Request,
    Response,
    Span,
    selects,
)
from .recording import Recorded, Recording, spans_of
from .taps import TAP, Sample, Taps

_REFERENCES_KEPT = 64
_REFERENCE_BYTES = 384 << 20


class Session:
    def __init__(self, packages: Mapping[str, str], announce: Callable[[Activity], None]) -> None:
        self.compilers = compilers.installed(packages)
        self._packages, self._announce = packages, announce
        self._references: collections.OrderedDict[Any, Recording] = collections.OrderedDict()
        self._memo: dict[Any, Any] = {}
        np.seterr(all="ignore")
        posing.install()
        hooks.install()

    def answer(self, request: Request) -> Response:
        posing.pose_as(TARGETS[request.target])
        taps = Taps(request.checks)
        reference = [] if request.reference is None else self._reference(request).launches
        originals = {old.id: old for old in reference}
        recording = self._record(request, request.sources, taps)
        if request.reference is None:
            self._keep(request, request.sources, recording)
        judged = [self._judge(new, request) for new in recording.launches]
        traced = {span for launch in judged for span in launch.spans}
        in_kernels = {step for step, spans in request.watched.items() if _holds_any(spans, traced)}
        for index, new in enumerate(recording.launches):
            old = originals.get(new.id)
            if old and old.call and new.call and judged[index].status != "skipped":
                judged[index] = self._compared(judged[index], old, new.call, request, in_kernels)
        # Only now: the bodies of `inline_mgpu` run when they are lowered.
        checks = {
            check.key: self._check(request, check, list(samples.values()))
            for check, samples in zip(request.checks, taps.samples, strict=True)
            if samples and not _is_refused(check, judged)
        }
        return Response(tuple(judged), tuple(recording.failures), tuple(recording.tests), checks)

    def _record(self, request: Request, sources: Mapping[str, str], taps: Taps) -> Recording:
        recording = Recording(self._announce, request.fatal)
        names = {TAP: taps, READINGS: readings}
        with (
            overlay.fresh_program(request.root, sources, taps.instrument, names),
            hooks.recording_into(recording),
        ):
            drivers.drive(request, recording)
        # Installed modules are not imported again, so their `jit`s would hide their launches.
        if any(
            frames.is_installed(s.path) for r in recording.launches for s in r.origin.callers[:1]
        ):
            jax.clear_caches()
        return recording

    def _reference(self, request: Request) -> Recording:
        assert request.reference is not None
        for key, recording in self._references.items():
            *program, tests = key
            covers = all(selects(tests, test) for test in request.tests or [""])
            if covers and tuple(program) == _program(request, request.reference):
                self._references.move_to_end(key)
                return recording
        recording = self._record(request, request.reference, Taps(()))
        self._keep(request, request.reference, recording)
        return recording

    def _keep(self, request: Request, sources: Mapping[str, str], recording: Recording) -> None:
        kept = self._references
        if recording.launches:
            kept[*_program(request, sources), request.tests] = recording
        while (
            len(kept) > _REFERENCES_KEPT or sum(r.bytes for r in kept.values()) > _REFERENCE_BYTES
        ):
            kept.popitem(last=False)

    def _judge(self, new: Recorded, request: Request) -> Launch:
        target, call, origin = TARGETS[request.target], new.call, new.origin
        backend = named = call.backend if call else origin.backend
        if backend is None:
            with call.settings() if call else contextlib.nullcontext():
                backend = "tpu" if target.platform == "tpu" else launches.default_gpu_backend()
        launch = Launch(new.id, origin.name, origin.function, origin.callers, backend, "refused")
        if (backend == "tpu") != (target.platform == "tpu"):
            return launch._replace(status="skipped", reason=f"it is written for {backend}")
        if named is None and not request.takes_unnamed:
            return launch._replace(status="skipped", reason="it names no backend; pass --target")
        launch = launch._replace(refusal=new.refusal, spans=spans_of(new))
        if call is None:
            return launch
        launch = launch._replace(blocks=call.blocks, aliases=call.aliases, defaults=call.defaults)
        compiles = request.compile and target.platform in self.compilers
        compiler = compilers.Compiler(target, compiles, Cache(request.cache, self._packages))
        try:
            refusal = self._refusal(call, compiler, request, origin.name)
        except compilers.CannotReplay as error:
            return launch._replace(status="unchecked", reason=str(error))
        if refusal is None:
            caveats = tuple(miscompiles.caveats(call, backend))
            return launch._replace(status="compiled" if compiles else "lowered", caveats=caveats)
        return launch._replace(refusal=refusal)

    def _refusal(
        self, call: Call, compiler: compilers.Compiler, request: Request, name: str
    ) -> Refusal | None:
        def verdict(call: Call) -> Refusal | None:
            key = f"{compiler.target.name} {compiler.compiles} {call.fingerprint}"
            # A refusal holds a place, so it is remembered for the same lines only.
            placed = key, call.spans
            if key in request.fatal:
                return request.fatal[key]
            if key not in self._memo and placed not in self._memo:
                self._announce(Activity("compiling", key, name))
                found = compiler.refusal(call)
                self._memo[placed if found else key] = found
            return self._memo.get(placed)

        refusal = verdict(call)
        if refusal is None:
            return miscompiles.as_refusal(call)
        if refusal.frames or refusal.stage == "timeout":
            return refusal
        return isolating.place(refusal, call, verdict)

    def _compared(
        self, launch: Launch, old: Recorded, call: Call, request: Request, in_kernels: set[int]
    ) -> Launch:
        assert old.call is not None
        # An edit that gives no kernel an equation may still shape this launch, as a BlockSpec does.
        watched = {
            step: spans
            for step, spans in request.watched.items()
            if step not in in_kernels or _holds_any(spans, launch.spans)
        }
        key = f"compare {old.call.fingerprint} {call.fingerprint}"
        memo = key, frozenset(watched), bool(request.inexact), bool(request.products)
        if key in request.fatal:
            return launch._replace(comparison=Comparison("none", "the interpreter did not finish"))
        refused = launch.refusal.frames if launch.refusal else ()
        if any(_holds_any(spans, refused) for spans in watched.values()):
            return launch  # The edit itself is refused, so its numerics are of no interest yet.
        if memo not in self._memo:
            self._announce(Activity("comparing", key, launch.name))
            self._memo[memo] = kernels.compare(
                old.call,
                call,
                old.operands,
                launch.backend,
                watched,
                request.inexact,
                request.products,
            )
        same = old.call.structure == call.structure
        return launch._replace(same_structure=same, **self._memo[memo]._asdict())

    def _check(self, request: Request, check: Check, samples: list[Sample]) -> Comparison:
        key = f"check {check.key} {[sample.signature for sample in samples]}"
        if key in request.fatal:
            return Comparison("none", "the expression did not finish")
        if key not in self._memo:
            self._announce(Activity("comparing", key, "an edited expression"))
            self._memo[key] = expressions.compare(check, samples)
        return self._memo[key]  # type: ignore[no-any-return]


def _holds_any(edited: Iterable[Span], spans: Collection[Span]) -> bool:
    return any(outer.holds(span) for outer in edited for span in spans)


def _is_refused(check: Check, launches: list[Launch]) -> bool:
    """Whether every launch that runs the edit is refused right there. Its numerics can wait."""

    def is_at(spans: Iterable[Span]) -> bool:
        return any(span.holds(check.operands[0]) and span != check.operands[0] for span in spans)

    through = [launch for launch in launches if is_at(launch.spans)]
    return bool(through) and all(x.refusal and is_at(x.refusal.frames[:2]) for x in through)


def _program(request: Request, sources: Mapping[str, str]) -> tuple[Any, ...]:
    digest = hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()
    return request.driver, request.target, request.root, digest
