"""Runs a driver: an entry, a script, a module or pytest."""

import importlib
import importlib.util
import os
import runpy
import sys
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from ..targets import TARGETS
from . import entry, frames
from .protocol import Failure, Request
from .recording import Recording


def drive(request: Request, recording: Recording) -> None:
    kind, arguments, _ = request.driver
    if kind == "pytest":
        _pytest(request, recording)
        return
    if not recording.begin(""):
        return
    try:
        if kind == "entry":
            entry.evaluate(arguments[1], _load(arguments[0]), TARGETS[request.target].platform)
        elif kind == "script":
            _script(arguments)
        else:
            sys.path.insert(0, os.getcwd())
            sys.argv = list(arguments)
            runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        if stop.code or kind == "entry":
            recording.fail(f"it exited with status {stop.code or 0}")
    except entry.EntryError as error:
        recording.fail(str(error))
    except BaseException as error:
        raised(error, recording)


def raised(error: BaseException, recording: Recording) -> None:
    """File an exception that ended a driver: as a refusal if Pallas raised it, else a failure."""
    if recording.refuse_loose(error):
        return
    where = next((f" ({_relative(s.path)}:{s.line})" for s in frames.raised_at(error)), "")
    first_line = str(error).strip().partition("\n")[0]
    message = f"{type(error).__name__}: {first_line}".removesuffix(": ") + where
    recording.fail(message, "".join(traceback.format_exception(error)))


def _relative(path: str) -> str:
    relative = os.path.relpath(path)
    return path if relative.startswith("..") else relative


def _script(arguments: tuple[str, ...]) -> None:
    path = os.path.abspath(arguments[0])
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    sys.path.append(os.getcwd())
    sys.argv = list(arguments)
    _execute("__main__", path)


def _execute(name: str, path: str) -> ModuleType:
    loader = SourceFileLoader(name, path)
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if name == "__main__":
        module.__spec__ = None  # As `python script.py` has it.
    loader.exec_module(module)
    return module


def _load(where: str) -> ModuleType:
    """Import a dotted name, or a file under the name that its package gives it."""
    sys.path[:0] = [os.getcwd(), os.path.abspath("src")]
    if not where.endswith(".py"):
        return importlib.import_module(where)
    path = Path(where).absolute()
    top, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (top / "__init__.py").exists() and top.name.isidentifier():
        top, parts = top.parent, [top.name, *parts]
    sys.path.insert(0, str(top))
    name = ".".join(parts)
    taken = parts[0] in sys.modules or not all(part.isidentifier() for part in parts)
    if taken or top == path.parent:
        return _execute(f"_entry_{path.stem}" if taken else name, str(path))
    return importlib.import_module(name)


def _pytest(request: Request, recording: Recording) -> None:
    if importlib.util.find_spec("pytest") is None:
        recording.failures.append(Failure("", f"pytest is not installed for {sys.executable}"))
        return
    from .pytest_driver import run

    run(request, recording)
