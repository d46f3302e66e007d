"""Ends a run at a chosen moment, and checks that nothing is lost."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from . import command

FILES = {
    "loads.py": (
        "from jax.experimental import pallas as pl\n\n\n"
        "def top(ref):\n    return pl.load(ref, (pl.ds(0, 8),))\n"
    ),
    "kernel.py": (
        "import jax\nfrom jax.experimental import pallas as pl\nfrom loads import top\n\n\n"
        "def kernel(x_ref, o_ref):\n    pl.store(o_ref, (slice(None),), top(x_ref))\n\n\n"
        "def run(x):\n"
        "    return pl.pallas_call(kernel, jax.ShapeDtypeStruct((8, 128), x.dtype))(x)\n"
    ),
}
SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGKILL
# Writing takes a millisecond, which no timer would hit. So the process counts its own steps.
_SELF_ENDING = """
import os, sys
from pallas_fix.commands import main
number, left = map(int, sys.argv[1:3])
kinds = sys.argv[3].split()
def count(event, arguments):
    global left
    is_step = event in kinds and (event != "open" or arguments[1] == "x")
    if is_step and (left := left - 1) == 0:
        os.kill(os.getpid(), number)
sys.addaudithook(count)
main(sys.argv[4:])
"""
_OPERATIONS = "open os.chmod os.rename os.remove"


def _alive(mark):
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            found += [path.parent.name] * (mark.encode() in path.read_bytes())
    return found


def survive(number, *, step=0, of=_OPERATIONS, seconds=None):
    """Send a signal at a file operation, or after a time. Returns whether it ended the run."""
    with tempfile.TemporaryDirectory() as home:
        project, temporary = Path(home, "project"), Path(home, "tmp")
        command.write(FILES, project)
        temporary.mkdir()
        env = {**os.environ, "TMPDIR": str(temporary), "XDG_STATE_HOME": f"{home}/state"}
        old = command.snapshot(project)
        entry = "--entry=kernel.py:run(int32[16,128])"
        arguments = [str(int(number)), str(step), of, "fix", entry]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(
            [sys.executable, "-c", _SELF_ENDING, *arguments],
            cwd=project,
            env=env,
            # A job in the background inherits an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **quiet,
        )
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(seconds)
        process.send_signal(number)
        process.wait()
        killed = command.snapshot(project)
        if number == signal.SIGKILL:
            command.tool("check", "--static", cwd=project, env=env)
        recovered = command.snapshot(project)
        for _ in range(300):
            if not (workers := _alive(home)):
                break
            time.sleep(0.1)
        assert not workers
        assert not (left := list(temporary.rglob("*"))), (number, step, seconds, left)
        assert command.tool("fix", "--static", cwd=project, env=env).returncode == 0
        new = command.snapshot(project)
        assert all(
            old[name] != new[name] and killed[name] in (old[name], new[name]) for name in old
        )
        assert recovered in (old, new)
        return process.returncode != 0
