"""What a run found and did. `--format json` is this, field for field."""

from typing import Any, Literal, NamedTuple

FORMAT_VERSION = 1

Accepted = Literal["compiled", "lowered", "unchecked", "refused"]
Numerics = Literal["exact", "close", "modelled", "structural", "none"]
Status = Literal["mended", "mendable", "unproved", "left", "ignored", "note"]
KernelStatus = Literal["sound", "mended", "left", "skipped", "unreached"]


class Place(NamedTuple):
    """In the file as it was before the run. Columns count characters, from 1."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}"


class Evidence(NamedTuple):
    accepted: Accepted
    numerics: Numerics
    targets: tuple[str, ...] = ()
    compared: tuple[Literal["kernel", "expression"], ...] = ()
    detail: str = ""
    largest_error: float = 0.0


class Edit(NamedTuple):
    strategy: str
    description: str
    diff: str  # Its own lines, without the imports and helpers that it needs.
    evidence: Evidence


class Rejection(NamedTuple):
    strategy: str
    reason: str


class Finding(NamedTuple):
    rule: str
    status: Status
    place: Place
    source_line: str
    cause: str
    compiler: str = ""  # The compiler's own words.
    targets: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()
    edit: Edit | None = None
    reason: str = ""  # Why it was not mended, or what the author can do.
    warnings: tuple[str, ...] = ()
    rejected: tuple[Rejection, ...] = ()

    @property
    def remains(self) -> bool:
        return self.status in ("mendable", "unproved", "left")


class Kernel(NamedTuple):
    name: str
    place: Place
    status: KernelStatus
    accepted: Accepted = "unchecked"
    reason: str = ""
    entry: str = ""  # For an unreached kernel: an `--entry` to complete.


class Problem(NamedTuple):
    """Something that kept pallas-fix from doing all of its job."""

    message: str
    detail: str = ""


class Summary(NamedTuple):
    found: int
    reached: int
    sound: int
    mended: int
    left: int
    skipped: int


class File(NamedTuple):
    path: str
    diff: str
    written: bool


class Outcome(NamedTuple):
    version: int
    exit_status: int
    targets: tuple[str, ...]
    jax: str
    static: bool
    summary: Summary
    findings: tuple[Finding, ...]
    kernels: tuple[Kernel, ...]
    files: tuple[File, ...]
    problems: tuple[Problem, ...]
    notes: tuple[str, ...]
    commits: tuple[str, ...] = ()
    branch: str | None = None

    def as_json(self) -> dict[str, Any]:
        return dict(_plain(self))


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {name: _plain(field) for name, field in value._asdict().items()}
    return list(map(_plain, value)) if isinstance(value, tuple) else value
