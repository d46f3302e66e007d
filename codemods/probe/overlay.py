"""Runs the user's code afresh, on edited sources that are never written to disk."""

import ast
import builtins
import contextlib
import importlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType

from . import frames

Instrument = Callable[[str, ast.Module], ast.Module]


@contextlib.contextmanager
def fresh_program(
    root: str, sources: Mapping[str, str], instrument: Instrument, names: Mapping[str, object]
) -> Iterator[None]:
    """Import `sources` in place of their files, with `names` as extra builtins.

    Afterwards the project's modules are forgotten, so that the next run imports them again.
    Installed packages stay loaded: that is what makes a warm worker fast.
    """
    from_disk, usual = SourceFileLoader.get_code, sys.dont_write_bytecode

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        path = os.path.realpath(loader.path)
        if path not in sources:
            # The project gets no `__pycache__` from us, but installed packages are slow without.
            sys.dont_write_bytecode = usual or not frames.is_installed(path)
            return from_disk(loader, name)
        tree = instrument(path, ast.parse(sources[path], loader.path))
        return compile(tree, loader.path, "exec", dont_inherit=True)

    modules, search, argv = dict(sys.modules), list(sys.path), sys.argv
    vars(builtins).update(names)
    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    os.chdir(root)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        SourceFileLoader.get_code = from_disk  # type: ignore[method-assign]
        added = {name: module for name, module in sys.modules.items() if name not in modules}
        for name in [name for name, module in added.items() if _is_projects(module)]:
            del sys.modules[name]
        sys.modules["__main__"] = modules["__main__"]
        sys.path[:], sys.argv, sys.dont_write_bytecode = search, argv, usual
        os.chdir(root)


def _is_projects(module: ModuleType) -> bool:
    attributes = getattr(module, "__dict__", {})  # Not getattr: that would wake lazy modules.
    file = attributes.get("__file__")
    if isinstance(file, str):
        # Extension modules cannot be loaded twice.
        paths = [file] if file.endswith(".py") else []
    else:  # A namespace package.
        paths = getattr(attributes.get("__path__"), "_path", [])
    return any(frames.is_users(p) and not frames.is_installed(frames.real_path(p)) for p in paths)
