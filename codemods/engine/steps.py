"""A step is one rewrite, made into an edit of the draft, with what has been learnt about it."""

import hashlib
from collections.abc import Iterator
from dataclasses import InitVar, dataclass, field

from ..probe.protocol import Check
from ..rules.rule import Rewrite, Rule
from ..source.draft import Revision
from ..source.module import PLACEHOLDER


@dataclass(eq=False)
class Step:
    rule: Rule
    cause: str
    rewrite: Rewrite
    base: InitVar[Revision]
    assumed: bool
    is_visible: bool = False  # Some kernel's outputs have been seen to depend on it.
    cured: set[object] = field(default_factory=set)  # The launches that it was needed for.
    overflow: str = ""

    def __post_init__(self, base: Revision) -> None:
        from ..source import editing  # Late, because it imports libcst.

        rewrite = self.rewrite
        edit = editing.make(base, rewrite.changes, rewrite.helpers, self.assumed)
        self.number, self.regions, self.operands, self._obligations = edit
        self.reading = editing.make(base, rewrite.reading, {}).number if rewrite.reading else None
        written = base.draft.revision([self.number]).sources
        self._digest = hashlib.sha256(repr((written, rewrite.ulps)).encode()).hexdigest()
        # The same for the same rewrite of the same place, whatever else has been edited.
        templates = [PLACEHOLDER.sub("_", change.template) for change in rewrite.changes]
        self.identity = (*templates, *self.regions[1::2])
        self.replaced = tuple(map(base.span, self.regions[1::2]))
        self.regions += tuple(base.region(m.path, *m.offsets(node)) for m, node in rewrite.used_at)
        # The changes hold whole parsed files, which a large migration cannot afford to keep.
        self.rewrite = rewrite._replace(changes=(), reading=(), used_at=())

    @property
    def check_keys(self) -> list[str]:
        return [f"{self._digest} {index}" for index in range(len(self._obligations))]

    def checks(self, revision: Revision) -> Iterator[Check]:
        for key, (before, after, operands, pinned) in zip(
            self.check_keys, self._obligations, strict=True
        ):
            spans = tuple(map(revision.span, operands))
            fixed = tuple(self.assumed or is_pinned for is_pinned in pinned)
            yield Check(key, before, after, spans, fixed, self.rewrite.ulps, self.assumed)
