"""A worker's life: prepare the process, then answer requests until the engine goes away."""

import contextlib
import importlib.metadata
import os
import platform
import resource
import shutil
import signal
import sys
import tempfile
import threading
import time
import warnings
from typing import IO

from . import wire
from .protocol import Environment

# Without these, libtpu asks a cloud metadata server which machine it is on.
OFFLINE = {
    "JAX_PLATFORMS": "cpu",
    "TPU_SKIP_MDS_QUERY": "1",
    "TPU_ACCELERATOR_TYPE": "v5litepod-4",
    "TPU_WORKER_HOSTNAMES": "localhost",
    "TPU_WORKER_ID": "0",
    "TPU_LOG_DIR": "disabled",
    "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",
}
_PACKAGES = ("jax", "jaxlib", "libtpu", "jax-cuda13-pjrt", "jax-cuda12-pjrt", "nvidia-cuda-nvcc")
_OUTPUT_KEPT = 20_000


def main(folder: str) -> None:
    os.mkdir(folder, 0o700)
    os.environ["TMPDIR"] = folder
    _die_with_parent(folder)
    try:
        _serve()
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _serve() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    output = _capture_output()
    os.environ.update(OFFLINE)
    warnings.simplefilter("ignore")
    packages = _versions()
    try:
        from .session import Session

        session = Session(packages, lambda activity: wire.send(replies, activity))
    except Exception as error:
        problem = f"{type(error).__name__}: {error}" if isinstance(error, ImportError) else error
        wire.send(replies, Environment(platform.python_version(), packages, problem=str(problem)))
        return
    wire.send(replies, Environment(platform.python_version(), packages, session.compilers))
    with contextlib.suppress(EOFError):
        while True:
            response = session.answer(wire.receive(requests))
            wire.send(replies, response._replace(output=_drain(output), memory=_peak_memory()))


def _versions() -> dict[str, str]:
    versions = {}
    for name in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions


def _capture_output() -> IO[bytes]:
    """Keep what drivers and compilers print away from the pipes, and give them no input."""
    output = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (it lives as long as the process)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(output.fileno(), 1)
    os.dup2(output.fileno(), 2)
    return output


def _drain(output: IO[bytes]) -> str:
    with contextlib.suppress(OSError, ValueError):  # A driver may have closed it.
        sys.stdout.flush()
    output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_KEPT))
    text = output.read().decode(errors="replace")
    output.truncate(0)
    return text


def _die_with_parent(folder: str) -> None:
    """End this process and all that it started, even if the engine is killed outright."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        shutil.rmtree(folder, ignore_errors=True)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A compiler's abort leaves no core file.


def _peak_memory() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024
