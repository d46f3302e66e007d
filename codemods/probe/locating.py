"""Finds the equation, and so the source, that a compiler refused."""

import re
from collections.abc import Iterator

from . import frames
from .internals import jaxprs
from .internals.launches import Call
from .protocol import Refusal, Span, Stage
from .recording import describe

# As MLIR prints a location: "file":line:column to [line]:column
_LOCATION = re.compile(r'"((?:[^"\\]|\\.)+)":(\d+):(\d+)(?: to (\d*):(\d+))?')
_NOISE = re.compile(
    r"\s*(Please (file an issue|report a bug|file a bug) at:? \S+|at location: loc\(.*"
    r"|The MLIR operation involved:[\s\S]*|see current operation[\s\S]*"
    r"|Pallas encountered an internal verification error\.|Error details:|INTERNAL:"
    r"| with MLIR module name `.*?` HLO name `.*?`|: %\d+ = \".*)"
)


def from_error(stage: Stage, error: Exception, call: Call) -> Refusal:
    message = " ".join(_NOISE.sub("", describe(error)).split())[:600]
    placed = _being_lowered(error, call) or _named_by_mlir(error, call)
    return at(Refusal(stage, message), placed) if placed else Refusal(stage, message)


def at(refusal: Refusal, placed: jaxprs.Placed) -> Refusal:
    return refusal._replace(frames=placed.frames, equation=jaxprs.equation(placed.eqn))


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(8):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def _being_lowered(error: Exception, call: Call) -> jaxprs.Placed | None:
    """Every backend lowers equations in a loop whose variable is `eqn`."""
    where: tuple[Span, ...] = ()
    found = None
    for frame, _ in reversed(frames.unwound(error)):
        eqn: jaxprs.Eqn = frame.f_locals.get("eqn")
        if "pallas" in frame.f_code.co_filename and jaxprs.is_eqn(eqn):
            where = jaxprs.frames_of(eqn) + where
            found = jaxprs.Placed(eqn, where)
            if not jaxprs.inner(eqn.params):  # Anything deeper is JAX's own expansion of it.
                break
    return found if where else None


def _named_by_mlir(error: Exception, call: Call) -> jaxprs.Placed | None:
    texts = [str(link) for link in _chain(error)]
    for frame, _ in frames.unwound(error):  # Mosaic GPU's passes are Python: ask what they held.
        if "experimental/mosaic/gpu" in frame.f_code.co_filename:
            held = frame.f_locals.values()
            texts += (str(value.location) for value in held if hasattr(type(value), "location"))
    for text in texts:
        for place in _places_in(text):
            there = [p for p in call.equations if p.frames and p.frames[0][: len(place)] == place]
            leaves = [p for p in there if not jaxprs.inner(p.eqn.params)]
            named = [p for p in leaves if re.search(rf'["/]{p.eqn.primitive.name}[":]', text)]
            if found := named or leaves[::-1] or there:
                return found[0]
    return None


def _places_in(text: str) -> Iterator[tuple[str | int, ...]]:
    """Spans, or just their beginnings."""
    for name, line, column, end_line, end_column in _LOCATION.findall(text):
        raw = re.sub(rb"\\([0-9A-F]{2})", lambda m: bytes.fromhex(m[1].decode()), name.encode())
        path = frames.real_path(raw.decode(errors="replace").replace("\\\\", "\\"))
        end = (int(end_line or line), int(end_column)) if end_column else ()
        yield path, int(line), int(column), *end
