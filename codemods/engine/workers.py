"""Starts workers, keeps them warm, and replaces those that crash or hang."""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Any

from ..errors import PallasFixError
from ..probe import wire
from ..probe.protocol import Activity, Environment, Failure, Refusal, Request, Response
from ..source.writing import temporary_folder
from ..targets import TARGETS

_MAIN = Path(wire.__file__).with_name("__main__.py")
_START_SECONDS = 120  # Importing JAX is no part of a driver's time limit.
_RETIRE_BYTES = 1_400_000_000
_MOST_RESTARTS = 50


class _Ended(Exception):
    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


class _Worker:
    def __init__(self, python: str) -> None:
        self.python = python
        self.served: set[Hashable] = set()
        self.target: str | None = None
        self.gpus: set[str] = set()
        self.environment: Environment | None = None
        # Compilers and drivers leave temporary files, so each worker has a folder of its own.
        self._folder = os.path.join(temporary_folder(), f"pallas-fix-{os.urandom(6).hex()}")
        try:
            self._process = subprocess.Popen(
                [python, "-P", _MAIN, self._folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,  # So that all it starts can be killed with it.
                env={**os.environ, "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", "0")},
            )
        except OSError as error:
            raise PallasFixError(f"cannot run {python}: {error.strerror}") from None

    def greeted(self) -> Environment:
        if self.environment is None:
            try:
                self.environment = self.receive(_START_SECONDS)
            except _Ended as end:
                message = f"{self.python} did not start as Python 3.11 or later with JAX"
                raise PallasFixError(f"{message}: {end.refusal.message}") from None
        assert self.environment is not None
        if self.environment.problem:
            raise PallasFixError(f"{self.python} cannot verify kernels: {self.environment.problem}")
        return self.environment

    def send(self, request: Request) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):  # If it is gone, `receive` will say so.
            wire.send(self._process.stdin, request)

    def receive(self, seconds: float) -> Any:
        assert self._process.stdout
        if not select.select([self._process.stdout], [], [], seconds)[0]:
            raise _Ended(Refusal("timeout", f"it did not finish in {seconds:g} s (see --timeout)"))
        try:
            return wire.receive(self._process.stdout)
        except EOFError:
            self.kill()
            status = self._process.returncode
            how = (
                f"was killed by {signal.Signals(-status).name}"
                if status < 0
                else f"exited with status {status}"
            )
            raise _Ended(Refusal("crash", f"the process {how}")) from None

    def kill(self) -> None:
        # First, so that if we are killed halfway, the worker is still there to finish.
        shutil.rmtree(self._folder, ignore_errors=True)
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)  # It may have made the folder only now.

    def close(self) -> None:
        self.kill()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            pipe.close()


class Pool:
    def __init__(self, python: str | None = None) -> None:
        self._python = python or sys.executable
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._lock, self._closed = threading.Lock(), False
        self._fatal: dict[str, Refusal] = {}

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._busy:
                worker.kill()  # The thread that waits for it will close it.
            while self._idle:
                self._idle.pop().close()

    def warm_up(self, count: int = 1) -> None:
        """Start workers now, so that they import JAX while other work is done."""
        while len(self._idle) < count:
            self._idle.append(_Worker(self._python))

    def environment(self) -> Environment:
        with self._worker(None) as worker:
            return worker.greeted()

    def ask(
        self,
        request: Request,
        timeout: float,
        progress: Callable[[Activity], None],
        lost_tests: dict[str, Refusal],
    ) -> Response:
        """What ends a worker is noted, and the request is made again without it.

        Tests that end a worker are added to `lost_tests`; compiles are remembered by the pool.
        """
        for _ in range(_MOST_RESTARTS):
            activity = Activity("driving", "test ", "")
            try:
                with self._worker(request) as worker:
                    worker.greeted()
                    worker.send(request._replace(fatal={**self._fatal, **lost_tests}))
                    while isinstance(message := worker.receive(timeout), Activity):
                        progress(activity := message)
                    assert isinstance(message, Response)
                    worker.served.add((request.driver, request.target, *(request.tests or ())[:1]))
                    if message.memory > _RETIRE_BYTES:
                        worker.close()
                        self._busy.discard(worker)
                    return message
            except _Ended as end:
                (lost_tests if activity.kind == "driving" else self._fatal)[activity.key] = (
                    end.refusal
                )
                if activity.key == "test ":
                    return Response(failures=(Failure("", end.refusal.message),))
        return Response(failures=(Failure("", f"it ended {_MOST_RESTARTS} workers in a row"),))

    @contextlib.contextmanager
    def _worker(self, request: Request | None) -> Iterator[_Worker]:
        """An idle worker, preferably one that still holds this driver's reference run."""
        job = request and (request.driver, request.target, *(request.tests or ())[:1])
        target = request and request.target
        gpus = {target} if target and TARGETS[target].platform == "gpu" else set()
        with self._lock:
            if self._closed:
                raise PallasFixError("the run was stopped")
            # Mosaic GPU keeps the architecture that a process first compiled for.
            fit = [worker for worker in self._idle if len(worker.gpus | gpus) <= 1]
            fit.sort(key=lambda w: (job in w.served, w.target in (None, target)))
            worker = fit[-1] if fit else _Worker(self._python)
            self._idle = [other for other in self._idle if other is not worker]
            self._busy.add(worker)
        worker.target, worker.gpus = target or worker.target, worker.gpus | gpus
        try:
            yield worker
        except BaseException:
            worker.close()
            self._busy.discard(worker)
            raise
        with self._lock:
            if worker in self._busy:
                self._busy.remove(worker)
                if self._closed:
                    worker.close()
                else:
                    self._idle.append(worker)
