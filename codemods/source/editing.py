"""Makes a rule's changes into one edit of the draft, with the imports and helpers that it needs."""

import ast
import collections
import io
import itertools
import re
import tokenize
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..errors import PallasFixError
from ..probe.protocol import OPERAND
from . import calls, facts, helpers, imports, names, templates
from .change import CannotEdit, Change
from .draft import Region, Revision
from .module import PLACEHOLDER, Module
from .weave import Anchor


class Obligation(NamedTuple):
    """Two forms that must compute the same, and where their operands are."""

    before: str
    after: str
    operands: tuple[Region, ...]
    pinned: tuple[bool, ...]


class Edit(NamedTuple):
    number: int
    regions: tuple[Region, ...]  # What it wrote, and what that replaced.
    operands: tuple[Region, ...]  # The user's own text within that.
    obligations: tuple[Obligation, ...]


def make(
    base: Revision, changes: Sequence[Change], library: Mapping[str, str], assume: bool = False
) -> Edit:
    """Raises CannotEdit if the changes cannot be written safely."""
    editor = _Editor(base, library, assume)
    obligations = [editor.apply(change) for change in changes]
    result = base.draft.revision([*base.edits, editor.number])
    for path in base.draft.paths[editor.number]:
        try:
            base.draft.file(path).encode(Module(path, result.view(path).text).text)
        except (PallasFixError, UnicodeEncodeError) as error:
            raise CannotEdit(f"the result would not be valid: {error}") from None
    return Edit(
        editor.number,
        tuple(editor.regions),
        tuple(editor.operands),
        tuple(filter(None, obligations)),
    )


class _Editor:
    def __init__(self, base: Revision, library: Mapping[str, str], assume: bool) -> None:
        self.base, self.draft, self.library, self.assume = base, base.draft, library, assume
        self.number = self.draft.new_edit()
        self.regions: list[Region] = []
        self.operands: list[Region] = []

    def apply(self, change: Change) -> Obligation | None:
        module, node = change.module, change.node
        if change.verbatim:
            text = change.template.replace(module.newline, "\n")
            self.regions += [self._write(module, *module.offsets(node), text)[0]] * 2
            return None
        if not change.template:
            self._remove(module, node)
            return None

        def render(template: str) -> str:
            return templates.render(module, template, self._speller(module, node, self.number))

        text = render(change.template)
        if change.above:
            self._put_above(module, node, [_filled(module, text)])
            return None
        start, end, text = templates.fitted(module, node, text)
        _check_evaluation(module, node, text)
        old = _comments(module.text[start:end]) - _comments(_filled(module, text))
        self._put_above(module, node, list(old.elements()))
        laid_out = templates.folded(module, start, end, text, len(_filled(module, text)))
        region, operands = self._write(module, start, end, laid_out)
        self.regions += region, self.base.region(module.path, start, end)
        self.operands += operands.values()
        if change.before == "":
            return None
        before = render(change.before) if change.before else None
        after = render(change.after) if change.after else text
        return _obligation(module, node, before, after, operands)

    def _write(
        self, module: Module, start: int, end: int, text: str
    ) -> tuple[Region, dict[str, Region]]:
        """Operands that stay in order stay in place, so that edits inside them are independent."""
        view, needs = self.base.view(module.path), self.draft.needs[self.number]
        regions: list[Region] = []
        operands: dict[str, Region] = {}
        position = start

        def splice(stop: int, new: str) -> None:
            needs.update(view.authors(position, stop))
            first = self._splice(self.number, module, position, stop, new)
            if new:
                regions.append(
                    Region(module.path, first, Anchor(first.author, first.number + len(new) - 1))
                )

        text = text.replace("\n", module.newline)
        for token in re.split(f"({PLACEHOLDER.pattern})", text):
            if not PLACEHOLDER.fullmatch(token):
                splice(position, token)
                continue
            first, last = module.offsets(module.quoted[token])
            if position <= first and last <= end:
                splice(first, "")
                # Its parentheses were chosen for how it begins and ends now.
                needs.update(view.authors(first, first + 1), view.authors(last - 1, last))
                regions.append(self.base.region(module.path, first, last))
                position = last
            else:
                needs.update(view.authors(first, last))
                splice(position, module.text[first:last])
            operands[token] = regions[-1]
        splice(end, "")
        whole = regions or [self.base.region(module.path, start, end)]
        return Region(module.path, whole[0].first, whole[-1].last), operands

    def _splice(self, edit: int, module: Module, start: int, end: int, text: str) -> Anchor:
        self.draft.paths[edit].add(module.path)
        return self.draft.weaves[module.path].splice(edit, self.base.edits, start, end, text)

    def _put_above(self, module: Module, node: ast.AST, lines: list[str]) -> None:
        if lines:
            start = module.offsets(module.statement(node))[0]
            line_start = module.line_start(module.position(start)[0])
            indent = module.text[line_start:start]
            is_elif = module.text.startswith("elif", start)
            if indent.strip() or is_elif or getattr(module.statement(node), "decorator_list", None):
                raise CannotEdit("there is no line of its own above it")
            text = "".join(f"{indent}{line}{module.newline}" for line in lines)
            self._splice(self.number, module, line_start, line_start, text)

    def _remove(self, module: Module, node: ast.AST) -> None:
        if isinstance(node, ast.alias):
            statement = module.parent(node)
            assert isinstance(statement, ast.Import | ast.ImportFrom)
            for start, end in imports.removal(module, statement, [node]):
                self._write(module, start, end, "")
            return
        (start, end), span = module.offsets(node), module.span_of(node)
        first, last = module.line_start(span.line), module.line_start(span.end_line + 1)
        rest = module.text[end:last].strip()
        if module.text[first:start].strip() or rest[:1] not in ("", "#"):
            raise CannotEdit("it shares its line with another statement")
        self._put_above(module, node, list(_comments(module.text[start:last]).elements()))
        is_first = module.line(span.line - 1).rstrip().endswith(":") and not rest
        if is_first and not module.line(span.end_line + 1).strip():  # Leave no gap at the top.
            last = module.line_start(span.end_line + 2)
        self._write(module, first, last, "")

    def _speller(self, module: Module, at: ast.AST, edit: int) -> templates.Speller:
        def spell(name: str, function: str | None) -> str | None:
            if name in imports.MODULES:
                if imports.imports_jax_late(module) and not imports.existing(module, name, at):
                    if name != "operator" and name != "functools":
                        raise CannotEdit(f"the file imports JAX late, and {name} is not in scope")
                return self._import(module, name, at, edit, None)[0]
            return self._helper(module, name, function, at, edit) if name in self.library else None

        return spell

    def _import(
        self, module: Module, alias: str, at: ast.AST, edit: int, avoid: set[str] | None
    ) -> tuple[str, ast.AST | None]:
        if found := imports.existing(module, alias, at, avoid):
            self._build_on(module, found[1], edit)
            return found
        for name in _variants(alias):
            place = imports.insertion(module, alias, name, at)
            if self._support(module, name, edit, place):
                return name, None
        raise AssertionError

    def _helper(
        self, module: Module, helper: str, function: str | None, at: ast.AST, edit: int
    ) -> str:
        source, own_imports, needed = self.library[helper], [], []
        own = self.draft.new_edit()

        def spell(name: str, inner: str | None) -> str | None:
            if name in imports.MODULES and imports.imports_jax_late(module):
                own_imports.append(imports.statement(name, name))
                return name
            if name in imports.MODULES:
                spelled, alias = self._import(module, name, at, own, helpers.local_names(source))
                needed.extend([alias] if alias else [])
                return spelled
            return self._helper(module, name, inner, at, own) if name in self.library else None

        tree = helpers.instantiate(source, function, spell, self.assume)
        stem = helpers.name_for(helper, function)
        for name in _variants(stem):
            text = helpers.styled(tree, name, module, sorted(set(own_imports)))
            bound = names.lookup(module, name, at)[1]
            if (
                (same := helpers.is_defined(module, text, name))
                and bound == [same]
                and same.lineno < module.span_of(at).line
            ):
                self._build_on(module, same, edit)
                return name
            if self._support(module, name, edit, helpers.insertion(module, text, at, needed), own):
                return name
        raise AssertionError

    def _support(
        self, module: Module, name: str, edit: int, place: imports.Insertion, own: int | None = None
    ) -> bool:
        """Add an import or a helper under a name, unless the name is taken."""
        key, text = (module.path, name), place.text.strip()
        if name in module.text and _is_name_in(module, name):
            return False
        if key not in self.draft.supports:
            support = own or self.draft.new_edit()
            new = place.text.replace("\n", module.newline)
            self._splice(support, module, place.offset, place.offset, new)
            self.draft.supports[key] = text, support
        known, support = self.draft.supports[key]
        if known == text:
            self.draft.needs[edit].add(support)
        return known == text

    def _build_on(self, module: Module, node: ast.AST, edit: int) -> None:
        start, _ = module.offsets(node)
        self.draft.needs[edit].update(self.base.view(module.path).authors(start, start + 1))


def _is_name_in(module: Module, name: str) -> bool:
    for node in ast.walk(module.tree):
        if isinstance(node, ast.alias):
            bound = node.asname or node.name.partition(".")[0]
        else:
            field = "arg" if isinstance(node, ast.arg) else "id"
            bound = getattr(node, field, None) or getattr(node, "name", "")
        if bound == name:
            return True
    return False


def _variants(name: str) -> Iterator[str]:
    return itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))


def _filled(module: Module, text: str) -> str:
    return PLACEHOLDER.sub(lambda match: module.source(module.quoted[match[0]]), text)


def _comments(code: str) -> collections.Counter[str]:
    if "#" not in code:
        return collections.Counter()
    tokens = tokenize.generate_tokens(io.StringIO(f"({code}\n)", newline=None).readline)
    return collections.Counter(token.string for token in tokens if token.type == tokenize.COMMENT)


def _check_evaluation(module: Module, node: ast.AST, text: str) -> None:
    """Operands with side effects must still run once each, in the same order."""
    tree = ast.parse(
        f"({text}\n)" if isinstance(node, ast.expr) and not _is_statement(text) else text
    )
    order = list(_evaluated(tree))
    effects = [name for name in order if not facts.is_pure(module, module.quoted[name])]
    if not effects:
        return
    # An operand that reads a ref must not cross one that may write it.
    reads = [n for n in order if n in effects or _may_read(module.quoted[n])]
    was = sorted(set(reads), key=lambda name: _rank(module, node, module.quoted[name]))
    if reads != was:
        raise CannotEdit("an operand with side effects would run twice, or out of order")


def _may_read(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Subscript) for part in ast.walk(node))


def _rank(module: Module, node: ast.AST, operand: ast.AST) -> tuple[bool, int]:
    start = module.offsets(operand)[0]
    is_target = isinstance(node, ast.Assign) and start < module.offsets(node.value)[0]
    return is_target, start


def _is_statement(text: str) -> bool:
    try:
        ast.parse(f"({text}\n)")
    except SyntaxError:
        return True
    return False


def _evaluated(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name) and PLACEHOLDER.fullmatch(node.id):
        yield node.id
    children = list(ast.iter_child_nodes(node))
    for child in reversed(children) if isinstance(node, ast.Assign) else children:
        yield from _evaluated(child)


def _obligation(
    module: Module, node: ast.AST, before: str | None, after: str, operands: Mapping[str, Region]
) -> Obligation | None:
    shared = [name for name in operands if name in after]
    if not shared:
        return None
    parameters = {module.quoted[name]: OPERAND.format(index) for index, name in enumerate(shared)}
    pinned = (isinstance(x, ast.expr) and bool(facts.pinned_dtype(module, x)) for x in parameters)

    def with_parameters(match: re.Match[str]) -> str:
        return calls.quoted(module, module.quoted[match[0]], parameters)

    before = PLACEHOLDER.sub(with_parameters, before or module.quote(node))
    after = PLACEHOLDER.sub(with_parameters, after)
    return Obligation(before, after, tuple(operands[name] for name in shared), tuple(pinned))
