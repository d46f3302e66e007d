"""Collects the launches that a driver makes, with their operands."""

import collections
import dataclasses
import functools
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from . import frames
from .internals.launches import Call, Origin
from .protocol import Activity, Failure, Refusal, Span

# Kernels with larger operands are compared by their edited expressions alone.
LAUNCH_BYTES = 64 << 20
_RECORDING_BYTES = 256 << 20
_PALLAS = re.compile(r"jax[/.](_src[/.]|experimental[/.])?(pallas|mosaic)")


@dataclasses.dataclass
class Recorded:
    id: tuple[str, str, int, int]
    origin: Origin
    call: Call | None = None  # None if tracing failed.
    refusal: Refusal | None = None
    operands: list[np.ndarray] | None = None


class Recording:
    def __init__(self, announce: Callable[[Activity], None], fatal: Mapping[str, Refusal]) -> None:
        self.launches: list[Recorded] = []
        self.failures: list[Failure] = []
        self.tests: list[str] = []
        self.bytes = 0
        self._announce, self._fatal = announce, fatal
        self._test, self._starved = "", False
        self._counts: collections.Counter[Any] = collections.Counter()

    def begin(self, test: str) -> bool:
        """Start a test, unless it has ended a worker before."""
        self._test, self._starved = test, False
        if end := self._fatal.get(f"test {test}"):
            self.fail(end.message)
            return False
        self._announce(Activity("driving", f"test {test}", test))
        return True

    def fail(self, message: str, traceback: str = "") -> None:
        starved = self._starved or "CPU/GPU backend does not support" in message  # As for int4.
        self.failures.append(Failure(self._test, message, traceback, starved))

    def forget_test(self) -> None:
        self.launches = [launch for launch in self.launches if launch.id[0] != self._test]

    def origin(self, kernel: object, backend: str | None) -> Origin:
        """Mark a launch that is being built."""
        code, callers = frames.code_of(kernel), frames.callers()
        name = code.co_name if code else kernel if isinstance(kernel, str) else "kernel"
        key = f"{frames.real_path(code.co_filename)}:{code.co_qualname}" if code else name
        order = self._next(key)
        return Origin(key, order, name, frames.definition(kernel), callers, backend)

    def launched(self, origin: Origin, call: Call, runs: bool) -> Callable[..., None] | None:
        """Note a launch, and return what should receive its operands, if anything."""
        recorded = self._add(origin, call=call)
        self._starved |= not runs
        size = call.operand_bytes()
        if size is None or size > LAUNCH_BYTES or self.bytes + size > _RECORDING_BYTES:
            return None
        self.bytes += size
        return functools.partial(_keep_first, recorded)

    def refuse(self, origin: Origin, error: BaseException) -> bool:
        """Note an error from tracing a kernel, unless it is the user's own."""
        if not _is_from_jax(error):
            return False
        spans = frames.raised_at(error) or origin.callers[:1]
        self._add(origin, refusal=Refusal("trace", describe(error), spans))
        self._starved = True
        return True

    def refuse_loose(self, error: BaseException) -> bool:
        """Note an error that Pallas raised outside any kernel, as from a bad declaration."""
        spans = frames.raised_at(error)
        files = [frame.f_code.co_filename for frame, _ in frames.unwound(error)]
        below_user = files[: next((i for i, f in enumerate(files) if frames.is_users(f)), None)]
        names_pallas = isinstance(error, AttributeError | ImportError) and _PALLAS.search(
            str(error)
        )
        if not spans or not (names_pallas or any(map(_PALLAS.search, below_user))):
            return False
        origin = Origin(f"{spans[0].path}:", 0, os.path.basename(spans[0].path), None, spans, None)
        self._add(origin, refusal=Refusal("trace", describe(error), spans))
        return True

    def _add(self, origin: Origin, **what: Any) -> Recorded:
        repeat = self._next((origin.key, origin.order))
        self.launches.append(
            Recorded((self._test, origin.key, origin.order, repeat), origin, **what)
        )
        return self.launches[-1]

    def _next(self, key: object) -> int:
        self._counts[self._test, key] += 1
        return self._counts[self._test, key]


def _keep_first(recorded: Recorded, *operands: jax.Array) -> None:
    if recorded.operands is None:
        recorded.operands = [np.array(operand) for operand in operands]


def _is_from_jax(error: BaseException) -> bool:
    innermost = frames.unwound(error)[0][0].f_code.co_filename
    if isinstance(error, AttributeError):  # As in `ref.view`, or a name that Pallas has dropped.
        owner = getattr(error.obj, "__name__", None) or type(error.obj).__module__
        if str(owner).startswith("jax"):
            return True
    return frames.real_path(innermost).startswith(frames.JAX) and not frames.is_users(innermost)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip().removesuffix(":")


def spans_of(recorded: Recorded) -> frozenset[Span]:
    if recorded.call is not None:
        return recorded.call.spans
    return frozenset(recorded.refusal.frames if recorded.refusal else ())
