"""Writes a set of files so that no fault, and no other writer, leaves them half changed.

Each file is replaced in one rename. A journal, kept outside the project, lists the set while it
is being written; if the process is killed, the next run finds the journal and undoes the set.
"""

import base64
import contextlib
import fcntl
import json
import os
import signal
import stat
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..errors import PallasFixError
from .encoding import read_bytes
from .files import shown

Contents = Mapping[str, tuple[bytes, bytes]]  # Each file's old and new bytes.


def temporary_folder() -> str:
    """`tempfile.gettempdir` would try the folder with a file, which a kill could leave behind."""
    named = os.path.abspath(os.environ.get("TMPDIR") or "/tmp")
    return named if os.path.isdir(named) and os.access(named, os.W_OK) else "/tmp"


def _state_folder() -> Path:
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    fallback = Path(temporary_folder(), f"pallas-fix-{os.getuid()}")
    for folder in (Path(home, "pallas-fix"), fallback):
        with contextlib.suppress(OSError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            if folder.stat().st_uid == os.getuid() and os.access(folder, os.W_OK):
                return folder
    raise PallasFixError(f"neither {home} nor {fallback} can hold the journal of a write")


@contextlib.contextmanager
def locked(folder: str | Path) -> Iterator[None]:
    """One run at a time. The system releases the lock however its holder ends."""
    lock = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # Some network file systems cannot lock a folder.
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


@contextlib.contextmanager
def _journal() -> Iterator[Path]:
    with locked(folder := _state_folder()):
        yield folder / "journal.json"


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and SIGTERM until the block is done."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    usual = {
        n: signal.signal(n, lambda n, _: caught.append(n)) for n in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


def _require_replaceable(path: str, old: bytes) -> None:
    if why := _obstacle(path, old):
        raise PallasFixError(f"{shown(path)}: not written: {why}")


def _obstacle(path: str, old: bytes) -> str | None:
    try:
        if os.path.islink(path) or read_bytes(path) != old:
            return "it was changed while it was being verified; run again"
    except PallasFixError:
        return "it was removed while it was being verified"
    is_writable = os.stat(path).st_mode & 0o222 and os.access(path, os.W_OK)
    return None if is_writable else "it is read-only"


def write(contents: Contents) -> None:
    """Replace all the files, or none."""
    with _journal() as journal, uninterrupted():
        _undo(journal)
        # Before the journal lists it, or undoing would take back the same edit by someone else.
        for path, (old, _) in contents.items():
            _require_replaceable(path, old)
        path = str(journal)
        try:
            entries = {name: [_text(old), _text(new)] for name, (old, new) in contents.items()}
            _put(journal, json.dumps({"version": 1, "files": entries}).encode())
            for path, (_, new) in contents.items():
                _stage(path, new)
            for path, (old, _) in contents.items():
                _require_replaceable(path, old)
                os.replace(_staged(path), path)
            journal.unlink()
        except OSError as error:
            raise PallasFixError(f"{shown(path)}: not written: {error.strerror}") from None
        finally:
            _undo(journal)


def recover() -> list[str]:
    """Undo a write that a killed run left unfinished, and name the files that were put back."""
    with contextlib.suppress(PallasFixError), _journal() as journal, uninterrupted():
        return _undo(journal)
    return []


def _undo(journal: Path) -> list[str]:
    try:
        entries = json.loads(journal.read_bytes())["files"]
    except FileNotFoundError:
        return []
    except (ValueError, KeyError):  # Cut short, and so before any file was touched.
        entries = {}
    restored = []
    for path, (old, new) in entries.items():
        Path(_staged(path)).unlink(missing_ok=True)
        if os.path.isfile(path) and read_bytes(path) == base64.b64decode(new):
            _stage(path, base64.b64decode(old))
            os.replace(_staged(path), path)
            restored.append(path)
    journal.unlink()
    return restored


def _staged(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name[:100]}.pallas-fix")


def _stage(path: str, data: bytes) -> None:
    status = os.stat(path)
    _put(Path(_staged(path)), data)
    with contextlib.suppress(OSError):
        os.chown(_staged(path), status.st_uid, status.st_gid)
    os.chmod(_staged(path), stat.S_IMODE(status.st_mode))


def _put(path: Path, data: bytes) -> None:
    path.unlink(missing_ok=True)
    with open(path, "xb") as file:  # "x" follows no link.
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()
