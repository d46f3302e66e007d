"""Spoils the edits that the fixtures get, and hands them to the real verifier."""

import ast
import copy
import functools
import re
import tempfile
from typing import NamedTuple

from pallas_fix.rules import all_rules
from pallas_fix.source.module import PLACEHOLDER

from . import fixtures, generating

_SIGNS = {"int8": "uint8", "uint8": "int8", "int32": "uint32", "uint32": "int32"}
_NARROWER = {"float32": "bfloat16", "int32": "int16", "bfloat16": "float8_e5m2"}
_OTHER = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.RShift: ast.LShift, ast.BitXor: ast.BitOr}
_OTHER |= {ast.Lt: ast.LtE, ast.Gt: ast.GtE, ast.GtE: ast.Gt, ast.Eq: ast.NotEq}


def _cast(node):
    match node:
        case ast.Call(ast.Attribute(value, "astype"), [dtype]):
            return value, dtype


def _slips(node):
    """Each way to get one node wrong: a kind, and what takes its place."""
    match node:
        case ast.Constant(int(n)) if not isinstance(n, bool):
            yield "wrong constant or axis", ast.Constant(n + 1)
            if n >= 128:
                yield from (("wrong size", ast.Constant(size)) for size in (2 * n, n // 2))
        case ast.Attribute(ast.Name("jnp") as module, name):
            for kind, table in (("signed for unsigned", _SIGNS), ("too narrow", _NARROWER)):
                if name in table:
                    yield kind, ast.Attribute(module, table[name])
        case ast.AugAssign():
            yield "dropped correction", ast.Pass()
        case ast.If(body=[ast.Return()]):
            yield "dropped guard", ast.Pass()
        case ast.BinOp(left, op, right):
            yield "dropped correction", left
            if type(op) in _OTHER:
                yield "wrong operator", ast.BinOp(left, _OTHER[type(op)](), right)
        case ast.Compare(left, [op], right) if type(op) in _OTHER:
            yield "wrong operator", ast.Compare(left, [_OTHER[type(op)]()], right)
        case ast.Call(function, args, keywords):
            if cast := _cast(node):
                yield "dropped cast", cast[0]
            elif casts := [cast for cast in map(_cast, args) if cast]:
                bare = ast.Call(function, [(_cast(x) or [x])[0] for x in args], keywords)
                yield "cast after", ast.Call(ast.Attribute(bare, "astype"), [casts[0][1]], [])
            if len(args) in (2, 3) and not isinstance(args[-1], ast.Starred):
                yield "swapped operands", ast.Call(function, [*args[:-2], *args[:-3:-1]], keywords)


def _offsets(placeholder):
    return map(int, re.findall(r"\d+", placeholder))


def _twice(source, node):
    if isinstance(node, ast.Name) and PLACEHOLDER.fullmatch(node.id):
        if "noted(" in source[slice(*_offsets(node.id))]:
            yield "operand evaluated twice", ast.parse(f"({node.id}, {node.id})[0]").body[0].value


def _variants(code, slips):
    tree = ast.parse(code)
    for index, node in enumerate(ast.walk(tree)):
        for kind, new in slips(node):
            spoiled = copy.deepcopy(tree)
            old = list(ast.walk(spoiled))[index]

            class Swap(ast.NodeTransformer):
                def visit(self, node, old=old, new=new):
                    return new if node is old else self.generic_visit(node)

            words = [ast.unparse(part).partition("\n")[0] for part in (node, new)]
            yield kind, " -> ".join(words), ast.unparse(Swap().visit(spoiled))


class Mutant(NamedTuple):
    fixture: fixtures.Fixture
    source: str
    kind: str
    slip: str
    templates: tuple  # Those of the real rewrite, which tell it from the rule's others.
    place: int | str  # One of its changes, or a helper.
    code: str

    def spoiled(self, rewrite):
        if isinstance(self.place, str):
            return rewrite._replace(helpers={**rewrite.helpers, self.place: self.code + "\n"})
        changes = list(rewrite.changes)
        changes[self.place] = changes[self.place]._replace(template=self.code)
        return rewrite._replace(changes=changes)


def _templates(rewrite):
    return tuple(change.template for change in rewrite.changes)


def _mend(fixture, source, pool, alter):
    """Mend with the fixture's rule, each of whose rewrites goes through `alter`."""
    rule = all_rules()[fixture.rule]

    def altered(rewrites):
        return lambda *facts: filter(None, map(alter, rewrites(*facts)))

    def scan(*facts):
        return (use._replace(rewrites=altered(use.rewrites)) for use in rule.scan(*facts))

    rules = {**all_rules(), rule.name: rule._replace(rewrites=altered(rule.rewrites), scan=scan)}
    with tempfile.TemporaryDirectory() as folder:
        return fixtures.mend(source.encode(), folder, pool, rules=rules, **fixture.options)


def _real(fixture, source, pool):
    """The rewrite that is kept, which is the last one tried. None if it needs no verifier."""
    tried = []
    outcome = _mend(fixture, source, pool, lambda rewrite: tried.append(rewrite) or rewrite).outcome
    is_verified = outcome.exit_status == 0 and not any(f.reason for f in outcome.findings)
    return tried[-1] if tried and is_verified and not tried[-1].unconditional else None


def _helpers(code, library):
    found = {name: library[name] for name in re.findall(r"\b_\w+", code) if name in library}
    return (
        found
        if all(s in code for s in found.values())
        else _helpers("\n".join([code, *found.values()]), library)
    )


def mutants(fixture, pool):
    plain = fixture.path.read_text()
    noted = generating.with_operands(fixture, lambda options: options[1])
    for source, slips in ((plain, _slips), (noted, functools.partial(_twice, noted))):
        if (rewrite := _real(fixture, source, pool)) is None:
            continue
        templates = _templates(rewrite)
        places = dict(enumerate(templates)) | _helpers(" ".join(templates), rewrite.helpers)
        for place, code in places.items():
            for kind, slip, spoiled in _variants(code, slips):
                yield Mutant(fixture, source, kind, slip, templates, place, spoiled)


def survivor(mutant, pool):
    """The text that would be written with the mutant in it, or None if the verifier rejects it."""
    offered = []

    def alter(rewrite):
        if _templates(rewrite) == mutant.templates:
            offered.append(rewrite.strategy)
            return mutant.spoiled(rewrite)
        return rewrite if rewrite.unconditional or _is_elsewhere(rewrite, mutant) else None

    mended = _mend(mutant.fixture, mutant.source, pool, alter)
    assert offered, "the mutant never reached the verifier"
    own = [f for f in mended.outcome.findings if f.rule == mutant.fixture.rule]
    is_kept = own and all(finding.status == "mended" for finding in own)
    return mended.data.decode() if is_kept else None


def _is_elsewhere(rewrite, mutant):
    """Whether it mends another fault of the kernel, and so is no rival of the mutant."""
    own, other = (
        {n for name in PLACEHOLDER.findall(" ".join(templates)) for n in range(*_offsets(name))}
        for templates in (mutant.templates, _templates(rewrite))
    )
    return bool(own) and own.isdisjoint(other)
