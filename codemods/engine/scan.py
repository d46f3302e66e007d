"""Reads the source, without running it: which kernels it has, and which faults it proves."""

import gc
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..errors import PallasFixError
from ..probe.protocol import Span
from ..rules.rule import Rule, Use
from ..source import encoding, kernels, names
from ..source.change import CannotEdit
from ..source.draft import Draft, Region, Revision
from ..source.module import Module
from .cases import Case, Docket
from .steps import Step

_MOST_PASSES = 12  # A rewrite that brought its own fault back would otherwise never end.
_GPU_WORDS = re.compile(r"triton|gpu")


@dataclass
class Found:
    """A kernel in the source."""

    name: str
    launch: Span | None
    function: Span | None
    entry: str


@dataclass
class Scan:
    kernels: list[Found] = field(default_factory=list)
    imports_gpu: bool = False
    broken: set[str] = field(default_factory=set)  # Files that cannot be read or parsed.


def scan(draft: Draft, docket: Docket) -> Scan:
    result = Scan()
    gc.disable()  # Parsing makes many objects and no garbage; collecting would double its time.
    try:
        for path in docket.tree.files:
            try:
                data = encoding.read_bytes(path)
                if _mentions_pallas(data):
                    _scan_file(Module(path, draft.file(path, data).text), draft, docket, result)
            except PallasFixError as error:
                docket.problems.append(str(error))
                result.broken.add(path)
    finally:
        gc.enable()
    return result


def _mentions_pallas(data: bytes) -> bool:
    is_unread = len(data) > encoding.LARGEST
    return (
        b"pallas" in data
        or is_unread
        or (data[:2] in (b"\xff\xfe", b"\xfe\xff") and b"p\0a\0l\0l" in data)
    )


def _scan_file(module: Module, draft: Draft, docket: Docket, result: Scan) -> None:
    for kernel in kernels.find(module):
        launch, function = (
            module.span_of(node) if node else None for node in (kernel.launch, kernel.function)
        )
        result.kernels.append(
            Found(kernel.name, launch, function, kernels.suggested_entry(module, kernel))
        )
    if not result.imports_gpu and _GPU_WORDS.search(module.text):
        result.imports_gpu = any(names.imports(module, backend) for backend in kernels.GPU_BACKENDS)
    # An edit may uncover or enclose another use, so go on until a pass finds nothing new.
    revision, seen = draft.revision(), set[object]()
    for _ in range(_MOST_PASSES):
        if not (steps := list(_pass(module, revision, docket, seen))):
            break
        revision = draft.revision([*revision.edits, *(step.number for step in steps)])
        module = revision.module(module.path)


def _pass(module: Module, base: Revision, docket: Docket, seen: set[object]) -> Iterator[Step]:
    settings, project = docket.settings, docket.project
    found = [
        (module.offsets(use.node), rule, use)
        for rule in settings.catalogue.values()
        if settings.mends(rule.name)
        for use in (
            *rule.scan(module, project),
            *(rule.proves(module, project) if settings.static else ()),
        )
    ]
    edited: list[tuple[int, int]] = []
    for (start, end), rule, use in sorted(found, key=lambda item: (item[0][0], -item[0][1])):
        region = base.region(module.path, start, end)
        if (region, use.cause) in seen or any(start < b and a < end for a, b in edited):
            continue
        seen.add((region, use.cause))
        case = _open(module, region, rule, use, base, docket)
        docket.cases.append(case)
        if case.step:
            edited += (base.lines(module.path).offsets(base.span(r)) for r in case.step.regions)
            edited.append((start, end))
            yield case.step


def _open(
    module: Module, region: Region, rule: Rule, use: Use, base: Revision, docket: Docket
) -> Case:
    case = Case(rule, region, use.cause, "note" if use.deprecated else "left", use.advice)
    case.is_optional = use.deprecated
    if docket.is_ignored(module, use.node, rule):
        case.status = "ignored"
    elif why := docket.tree.why_not_editable(module.path):
        case.advice = f"the file is not edited: {why}"
    elif not use.deprecated or rule.name in docket.settings.select:
        try:
            case.step = _first_step(rule, use, base)
        except CannotEdit as error:
            case.advice = str(error)
    return case


def _first_step(rule: Rule, use: Use, base: Revision) -> Step | None:
    obstacle = None
    for rewrite in use.rewrites():
        try:
            return Step(rule, use.cause, rewrite, base, assumed=False)
        except CannotEdit as error:
            obstacle = error
    if obstacle:
        raise obstacle
    return None
