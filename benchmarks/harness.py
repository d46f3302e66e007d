"""What the benchmarks share: a clean folder to work in, and the cost of a command."""

import contextlib
import os
import resource
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path


@contextlib.contextmanager
def scratch():
    """An empty folder, with a cache of its own."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        os.environ.update(
            XDG_CACHE_HOME=str(folder / "cache"), XDG_STATE_HOME=str(folder / "state")
        )
        (folder / "project").mkdir()
        yield folder / "project"


@dataclass
class Cost:
    seconds: float
    cpu: float
    megabytes: float  # The peak, over the process and all that it started.
    status: int
    output: str


def measure(command, cwd=None, memory=False):
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    process = subprocess.Popen(
        command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
    peaks = [0.0]

    def watch():
        while memory and process.poll() is None:
            peaks.append(_resident(process.pid))
            time.sleep(0.05)

    watcher = threading.Thread(target=watch)
    watcher.start()
    output = process.communicate()[0]
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    watcher.join()
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Cost(seconds, cpu, max(peaks), process.returncode, output)


def descendants(pid):
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children += map(int, listing.read_text().split())
    return [*children, *(later for child in children for later in descendants(child))]


def _resident(pid):
    total = 0
    with contextlib.suppress(OSError):
        for process in (pid, *descendants(pid)):
            total += int(Path(f"/proc/{process}/statm").read_text().split()[1])
    return total * os.sysconf("SC_PAGE_SIZE") / 1e6
