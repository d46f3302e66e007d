"""Checks what the tool believes about old JAX releases against the releases themselves."""

import argparse
import ast
import functools
import pickle
import subprocess
import zipfile
from pathlib import Path

import numpy as np
from packaging.version import Version
from pallas_fix.rules.api_history import KEYWORDS, NAMES, NEVER, REWRITTEN
from pallas_fix.rules.drift import dotted

from tests.support import fixtures, interpreting

_RUN = """
import pickle, runpy, sys, jax, numpy
names = runpy.run_path(sys.argv[1])
result = numpy.asarray(names["run"](*names["inputs"]()))
sys.stdout.buffer.write(pickle.dumps((jax.__version__, result.dtype.name, result.tolist())))
"""
_SOURCES = {"pltpu": "mosaic/", "plgpu": "mosaic_gpu/", "pltriton": "triton/", "pl": ""}


class Release:
    def __init__(self, wheel):
        self.version, self._zip = Version(wheel.name.split("-")[1]), zipfile.ZipFile(wheel)
        self._files = set(self._zip.namelist())

    @functools.cache  # noqa: B019 (there are few, and they live to the end)
    def _tree(self, file):
        return ast.parse(self._zip.read(file))

    def _file(self, module):
        stem = module.replace(".", "/")
        stems = stem.replace("jax/experimental/", "jax/"), stem
        found = (f"{s}{end}" for s in stems for end in (".py", "/__init__.py"))
        return [file for file in found if file in self._files]

    def _exports(self, module):
        names = {}
        for node in (node for file in self._file(module) for node in ast.walk(self._tree(file))):
            match node:
                case ast.ImportFrom(names=aliases):
                    names |= {alias.asname or alias.name: True for alias in aliases}
                case ast.Assign([ast.Name("_deprecations")], ast.Dict(keys, entries)):
                    pairs = [
                        (k.value, ast.unparse(e)) for k, e in zip(keys, entries, strict=True) if k
                    ]
                    names |= {name: not entry.endswith(", None)") for name, entry in pairs}
                case ast.Assign([ast.Name(name)]) | ast.FunctionDef(name) | ast.ClassDef(name):
                    names[name] = True
        return {name for name, is_there in names.items() if is_there}

    def members(self, spelled):
        """The parameters of a function, or the fields of a class, under any of its old prefixes."""
        alias, name = spelled.split(".")
        wanted = {prefix + name for prefix in ("", "TPU", "GPU", "Triton")}
        folder = f"jax/_src/pallas/{_SOURCES[alias]}"
        folders = (folder, "jax/_src/pallas/") if name.islower() else (folder,)
        for file in self._files:
            if file.endswith(".py") and file.rpartition("/")[0] + "/" in folders:
                for node in self._tree(file).body:
                    if getattr(node, "name", "") in wanted:
                        yield from _members(node)

    def has(self, spelled):
        module, _, name = dotted(spelled).rpartition(".")
        if self._file(module) or not self._file(module.rpartition(".")[0]):
            return name in self._exports(module) or bool(self._file(dotted(spelled)))
        owner = spelled.removesuffix(f".{name}")
        return owner.count(".") == 1 and self.has(owner) and name in self.members(owner)


def _members(node):
    if isinstance(node, ast.FunctionDef):
        return [arg.arg for arg in (*node.args.args, *node.args.kwonlyargs)]
    targets = (getattr(s, "target", None) or getattr(s, "targets", [None])[0] for s in node.body)
    return [target.id for target in targets if isinstance(target, ast.Name)]


def check_rows(folder):
    releases = sorted(map(Release, folder.glob("jax-*.whl")), key=lambda release: release.version)
    rows = [
        (r, r.old, lambda x, r=r: x.has(r.old), lambda x, r=r: x.has(r.new.removesuffix(".value")))
        for r in NAMES + REWRITTEN
    ]
    rows += [
        (
            r,
            f"{r.function}({r.old}=)",
            lambda x, r=r: r.old in x.members(r.function),
            lambda x, r=r: r.new in x.members(r.function),
        )
        for r in KEYWORDS
    ]
    agreed = 0
    for row, label, has_old, has_new in rows:
        faults = [
            f"it is in {x.version}"
            for x in releases
            if x.version >= Version(row.removed) and has_old(x)
        ]
        before = [x for x in releases if x.version < Version(row.removed)]
        faults += ["it is not in the release before"] * (not has_old(before[-1]))
        later = [x for x in releases if row.new and x.version >= Version(row.since)]
        faults += [f"{row.new} is not in {x.version}" for x in later if not has_new(x)]
        agreed += not faults
        if faults:
            print(f"{label}, removed in {row.removed.replace(NEVER, 'none')}: {'; '.join(faults)}")
    print(f"{agreed} of {len(rows)} rows agree with {len(releases)} wheels")


def check_models(pythons):
    """An old kernel on an old release must give what its edit gives now, and so its model too."""
    for fixture in fixtures.applicable("mended"):
        if fixture.rule not in ("removed-api", "old-arguments", "masked-overhang"):
            continue
        runs = (subprocess.run([p, "-c", _RUN, fixture.path], capture_output=True) for p in pythons)
        if (ran := next((run for run in runs if run.returncode == 0), None)) is None:
            print(f"{fixture}: none of these releases runs it on a CPU")
            continue
        version, dtype, values = pickle.loads(ran.stdout)
        names = interpreting.load(fixture.after.read_text())
        now = interpreting.result(names, names["inputs"]())
        agrees = interpreting.agree(np.array(values, dtype), now)
        print(f"{fixture}: {'agrees with' if agrees else 'DIFFERS from'} JAX {version}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wheels", type=Path, help="a folder with a wheel of each JAX release")
    parser.add_argument("--pythons", nargs="+", help="environments with old releases, newest first")
    options = parser.parse_args()
    if options.wheels:
        check_rows(options.wheels)
    if options.pythons:
        check_models(options.pythons)
