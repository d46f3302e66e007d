"""Tells the user's stack frames from those of JAX, Python and pallas-fix."""

import functools
import importlib.util
import itertools
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from types import CodeType, FrameType

from .protocol import Span


def _folder(package: str) -> str:
    spec = importlib.util.find_spec(package)
    return os.path.realpath(os.path.dirname(spec.origin)) + os.sep if spec and spec.origin else "\0"


JAX = _folder("jax")
_PALLAS_OPS = os.path.join(JAX, "experimental", "pallas", "ops")
_MACHINERY = (
    JAX,
    os.path.realpath(os.path.dirname(__file__)) + os.sep,
    *map(_folder, ("jaxlib", "_pytest", "pluggy", "absl", "numpy")),
)
_STDLIB = os.path.realpath(sysconfig.get_path("stdlib")) + os.sep

real_path = functools.cache(os.path.realpath)


def is_installed(path: str) -> bool:
    return path.startswith(_STDLIB) or not {"site-packages", "dist-packages"}.isdisjoint(
        path.split(os.sep)
    )


@functools.cache
def is_users(filename: str) -> bool:
    """Whether a file could hold a kernel. Installed libraries can, and JAX's own ops do."""
    if filename.startswith("<"):
        return False
    path = real_path(filename)
    if path.startswith(_PALLAS_OPS):
        return True
    in_stdlib = path.startswith(_STDLIB) and "-packages" not in path
    return not (in_stdlib or path.startswith(_MACHINERY))


@functools.lru_cache(maxsize=1 << 14)
def _span(filename: str, code: CodeType, offset: int) -> Span:
    positions = itertools.islice(code.co_positions(), max(offset, 0) // 2, None)
    line, end_line, column, end_column = next(positions, (None,) * 4)
    line = line or code.co_firstlineno
    return Span(real_path(filename), line, column or 0, end_line or line, end_column or 0)


def user_spans(frames: Iterable[tuple[CodeType, int]]) -> tuple[Span, ...]:
    """The spans of those (code, instruction offset) pairs that are the user's."""
    return tuple(
        _span(code.co_filename, code, offset)
        for code, offset in frames
        if is_users(code.co_filename)
    )


def callers() -> tuple[Span, ...]:
    """The user's frames on the current stack, innermost first."""
    stack = traceback.walk_stack(sys._getframe())
    return user_spans((frame.f_code, frame.f_lasti) for frame, _ in stack)


def unwound(error: BaseException) -> list[tuple[FrameType, int]]:
    """The frames that an exception passed through, innermost first."""
    found, entry = [], error.__traceback__
    while entry:
        found.append((entry.tb_frame, entry.tb_lasti))
        entry = entry.tb_next
    return found[::-1]


def raised_at(error: BaseException) -> tuple[Span, ...]:
    return user_spans((frame.f_code, offset) for frame, offset in unwound(error))


def code_of(function: object) -> CodeType | None:
    """The code behind a function, through `functools.partial` and decorators."""
    for _ in range(20):
        inner = getattr(function, "func", None) or getattr(function, "__wrapped__", None)
        if inner is None:
            break
        function = inner
    return getattr(function, "__code__", None)


def definition(function: object) -> Span | None:
    code = code_of(function)
    if code is None or not is_users(code.co_filename):
        return None
    return Span(real_path(code.co_filename), code.co_firstlineno, 0, code.co_firstlineno, 0)
