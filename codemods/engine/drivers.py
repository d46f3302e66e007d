"""Decides what to run: the drivers that the user named, or the default ones."""

import ast
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import PurePath

from ..errors import PallasFixError
from ..probe.protocol import Driver
from ..source.encoding import read_bytes
from ..source.files import Tree, is_under, shown

_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_NAMESPACES = ("-o", "consider_namespace_packages=true")
_ENTRY = re.compile(r"(.+?\.py|[^\W\d][\w.]*)\s*:(.+)", re.DOTALL)
_IMPORT = re.compile(
    rb"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import[ \t]*(\([^)]*\)|.*)|import[ \t]+(.*))", re.MULTILINE
)


def entry(text: str) -> Driver:
    match = _ENTRY.fullmatch(text.strip())
    if match is None or "\0" in text:
        example = "'qmm.py:run(uint8[128,256], uint8[256,128])'"
        raise PallasFixError(f"--entry takes FILE:EXPR, as in {example}, not {text!r}")
    where, expression = match[1], match[2].strip()
    try:
        ast.parse(expression, mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = getattr(error, "msg", "it is too deeply nested, or not text")
        raise PallasFixError(f"--entry {text!r}: the expression does not parse: {cause}") from None
    if where.endswith(".py") and not os.path.isfile(where):
        raise PallasFixError(f"--entry {text!r}: {where}: no such file")
    return Driver("entry", (where, expression), f"{where}:{expression}")


def command(text: str) -> Driver:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise PallasFixError(f"--run {text!r}: {error}") from None
    if words and re.fullmatch(r"python[\d.]*", os.path.basename(words[0])):
        words = words[1:]
        while words[:1] in (["-u"], ["-B"]):
            words = words[1:]
        if words[:2] == ["-m", "pytest"]:
            words = words[1:]
        elif words[:1] == ["-m"] and len(words) > 1:
            return Driver("module", tuple(words[1:]), text)
        elif words and not words[0].startswith("-"):
            if not os.path.isfile(words[0]):
                raise PallasFixError(f"--run {text!r}: {words[0]}: no such file")
            return Driver("script", tuple(words), text)
    if words and os.path.basename(words[0]) in ("pytest", "py.test"):
        return Driver("pytest", tuple(words[1:]), text)
    forms = "'pytest ...', 'python script.py ...' or 'python -m module ...'"
    raise PallasFixError(f"--run takes {forms}, not {text!r}")


def defaults(tree: Tree, launching: Collection[str]) -> list[Driver]:
    """Named files that launch a kernel run as scripts. A folder's tests that import one run too."""
    found = []
    candidates = [path for path in tree.files if _TEST_FILE.fullmatch(os.path.basename(path))]
    reaching = _importers(tree.files, launching) if candidates else set()
    tests = [path for path in candidates if path in reaching]
    for path in tree.named:
        if path in launching and not (path in tests and b"def test" in read_bytes(path)):
            arguments = ("python", _argument(path))
            found.append(Driver("script", arguments[1:], shlex.join(arguments)))
            tests = [test for test in tests if test != path]
    if tests := [t for t in tests if t in tree.named or any(is_under(t, f) for f in tree.folders)]:
        options = _NAMESPACES * any(_is_in_broken_package(test, tree) for test in tests)
        label = shlex.join(("pytest", *options, *map(_argument, tests[:6])))
        more = f" (and {len(tests) - 6} more)" * (len(tests) > 6)
        found.append(Driver("pytest", (*options, *map(_argument, tests)), label + more))
    return found


def _is_in_broken_package(path: str, tree: Tree) -> bool:
    """Whether a folder between two packages lacks `__init__.py`, which makes pytest misname it."""
    marks = "".join("01"[str(folder / "__init__.py") in tree] for folder in PurePath(path).parents)
    return re.match("1+0+1", marks) is not None


def _argument(path: str) -> str:
    name = shown(path)
    return os.path.join(".", name) if name.startswith(("-", "@")) else name


def _importers(files: Collection[str], wanted: Collection[str]) -> set[str]:
    """The files that import any wanted one, however indirectly. Found without parsing them."""
    by_name = defaultdict(list)
    for path in files:
        parts = path.removesuffix(".py").removesuffix(f"{os.sep}__init__").split(os.sep)
        for start in range(1, len(parts)):
            by_name[tuple(parts[start:])].append(path)
    importers = defaultdict(set)
    for path in files:
        for name in _imported(path):
            for length in range(1, len(name) + 1):  # Importing `a.b` runs `a` too.
                for target in by_name.get(name[:length], ()):
                    importers[target].add(path)
    found, pending = set(), list(wanted)
    while pending:
        if (path := pending.pop()) not in found:
            found.add(path)
            pending += importers[path]
            if os.path.basename(path) == "conftest.py":
                pending += [other for other in files if is_under(other, os.path.dirname(path))]
    return found


def _imported(path: str) -> Iterator[tuple[str, ...]]:
    try:
        data = read_bytes(path).removeprefix(b"\xef\xbb\xbf")
    except PallasFixError:  # The scan has reported it.
        return
    for package, members, modules in _IMPORT.findall(data.replace(b"\r", b"\n")):
        stem = package.decode()
        base = tuple(filter(None, stem.split(".")))
        if level := len(stem) - len(stem.lstrip(".")):
            base = (*path.split(os.sep)[1:-level], *base)
        for name in re.findall(rb"[\w.]+|\*", re.sub(rb"#.*|\bas\s+\w+", b"", members or modules)):
            yield (*base, *name.decode().split("."))
