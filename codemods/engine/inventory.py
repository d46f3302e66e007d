"""Accounts for every kernel: found in the source, reached by a driver, and with what result."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..outcome import Accepted, Kernel, Place
from ..probe.protocol import Span
from ..source.draft import Revision
from ..source.files import Tree, shown
from .cases import Case
from .scan import Found

if TYPE_CHECKING:
    from .observer import Sighting


def place(span: Span, original: Revision) -> Place:
    lines = original.lines(span.path)
    start, end = lines.offsets(span)
    columns = start - lines.line_start(span.line) + 1, end - lines.line_start(span.end_line) + 1
    return Place(shown(span.path), span.line, columns[0], span.end_line, columns[1])


def kernels(
    found: Sequence[Found],
    seen: Sequence["Sighting"],
    cases: Sequence[Case],
    kept: Sequence[Case],
    tree: Tree,
    original: Revision,
) -> Iterator[Kernel]:
    by_path = defaultdict(list)
    for kernel in found:
        by_path[_home(kernel).path].append(kernel)
    groups: dict[tuple[Span, str, Span | None], list[Sighting]] = defaultdict(list)
    reached: set[int] = set()
    for sighting in seen:
        if sighting.launch.is_stand_in or not any(path in tree for path in sighting.paths):
            continue
        function, site = (
            _original(s, sighting, original)
            for s in (sighting.launch.function, *sighting.launch.callers[:1], None)[:2]
        )
        matches = (
            [k for k in by_path[site.path] if k.launch and _is_built_by(site, k)] if site else []
        )
        if function and not matches:  # Launched by an entry, or by a library.
            matches = [k for k in by_path[function.path] if _is_defined_at(function, k)]
        if function:
            reached.update(
                id(k)
                for others in by_path.values()
                for k in others
                if not k.launch and k.name == sighting.launch.name
            )
        reached.update(map(id, matches))
        if home := (_home(matches[0]) if matches else function or site):
            groups[home, sighting.launch.name, function].append(sighting)
    for (home, name, _), group in groups.items():
        yield _reached(Kernel(name, place(home, original), "sound"), group, cases, kept)
    launched = {kernel.name for kernel in found if kernel.launch}
    for kernel in found:
        if id(kernel) not in reached and (kernel.launch or kernel.name not in launched):
            where = place(_home(kernel), original)
            entry = "--entry " + shlex.quote(f"{where.path}:{kernel.entry}")
            yield Kernel(kernel.name, where, "unreached", entry=entry)


def caveats(seen: Sequence["Sighting"], original: Revision) -> Iterator[str]:
    for sighting in seen:
        for span, text in sighting.launch.caveats:
            where = _original(span, sighting, original) or span
            yield f"{shown(where.path)}:{where.line}: {text}"


def _home(kernel: Found) -> Span:
    home = kernel.launch or kernel.function
    assert home is not None
    return home


def _original(span: Span | None, sighting: "Sighting", original: Revision) -> Span | None:
    region = span and sighting.revision.region_of(span)
    return original.span(region) if region else None


def _is_built_by(site: Span, kernel: Found) -> bool:
    assert kernel.launch is not None
    return kernel.launch.holds(site) or (
        site.holds(kernel.launch) and site[1:3] == kernel.launch[1:3]
    )


def _is_defined_at(function: Span, kernel: Found) -> bool:
    return kernel.function is not None and kernel.function.line == function.line


def _reached(
    kernel: Kernel, group: Sequence["Sighting"], cases: Sequence[Case], kept: Sequence[Case]
) -> Kernel:
    judged = [sighting for sighting in group if sighting.launch.status != "skipped"]
    if not judged:
        return kernel._replace(status="skipped", reason=group[0].launch.reason)
    keys = {sighting.key for sighting in judged}
    own = [case for case in cases if not keys.isdisjoint(case.launches)]
    unmended = [case for case in own if case not in kept and not case.is_optional]
    statuses = {sighting.launch.status for sighting in judged}
    if unmended and all(case.status == "ignored" for case in unmended):
        return kernel._replace(
            status="skipped", accepted="refused", reason="a comment says to ignore its fault"
        )
    if unmended or "refused" in statuses:
        return kernel._replace(status="left", accepted="refused")
    if statuses == {"unchecked"}:
        return kernel._replace(status="unreached", reason=judged[0].launch.reason)
    accepted: Accepted = "lowered" if "lowered" in statuses else "compiled"
    return kernel._replace(
        status="mended" if any(c in kept for c in own) else "sound", accepted=accepted
    )
