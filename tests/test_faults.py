"""Whatever goes wrong around a run, nothing is lost."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from .support import TOOL, fixtures, killing
from .support.command import report, snapshot, tool, write
from .support.kernels import CALL, ENTRY, IOTA, IOTA_MENDED, LOAD, LOAD_MENDED, kernel


@pytest.mark.parametrize(
    ("number", "moment"),
    [
        (signal.SIGKILL, {"step": 2, "of": "os.rename"}),  # Between the two files.
        (signal.SIGINT, {"step": 2, "of": "os.rename"}),
        (signal.SIGKILL, {"step": 1, "of": "os.remove"}),  # While a worker is cleared away.
        (signal.SIGTERM, {"seconds": 0.7}),
        (signal.SIGKILL, {"seconds": 0.7}),
    ],
)
def test_a_killed_run(number, moment):
    assert killing.survive(number, **moment)


def limited(kind, amount):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (amount, amount))}


def test_a_full_disk():
    write({"k.py": LOAD})
    ran = tool("fix", "--static", **limited(resource.RLIMIT_FSIZE, 100))
    assert (ran.returncode, snapshot()) == (2, {"k.py": LOAD.encode()})
    assert "not written: File too large" in ran.stderr


def test_a_read_only_file():
    write({"k.py": LOAD, "other.py": LOAD})
    os.chmod("k.py", 0o444)
    ran = tool("fix", "--static")
    assert ran.returncode == 2
    assert "k.py: not written: it is read-only" in ran.stderr
    assert snapshot() == {"k.py": LOAD.encode(), "other.py": LOAD_MENDED.encode()}


def test_a_file_that_is_saved_meanwhile_is_not_overwritten():
    saves = "import k\nk.run(k.jnp.ones((8, 128)))\nopen('k.py', 'a').write('# mine\\n')\n"
    write({"k.py": IOTA, "saves.py": saves})
    ran = tool("fix", "--run=python saves.py")
    assert ran.returncode == 2
    assert "changed while it was being verified" in ran.stderr
    assert Path("k.py").read_text().startswith(IOTA + "# mine\n")


def test_the_same_edit_saved_meanwhile_is_not_undone():
    saves = f"import k\nk.run(k.jnp.ones((8, 128)))\nopen('k.py', 'w').write({IOTA_MENDED!r})\n"
    write({"k.py": IOTA, "saves.py": saves})
    ran = tool("fix", "--run=python saves.py")
    assert "changed while it was being verified" in ran.stderr
    assert Path("k.py").read_text() == IOTA_MENDED


def test_runs_at_once_corrupt_nothing():
    names = [f"k{number}.py" for number in range(20)]
    write(dict.fromkeys(names, LOAD))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    runs = [subprocess.Popen([TOOL, "fix", "--static"], **quiet) for _ in range(3)]
    assert {run.wait() for run in runs} <= {0, 2}
    assert snapshot() == dict.fromkeys(names, LOAD_MENDED.encode())


def test_a_compiler_that_crashes_is_a_finding_and_the_run_goes_on():
    crash = fixtures.named("unsigned-dot/triton").path.read_text()
    write({"k.py": IOTA, "crash.py": crash})
    operands = "int16[32,32], int16[32,32]"
    outcome = report("fix", ENTRY, f"--entry=crash.py:run({operands})", "--select=float-iota")
    crashed = next(f for f in outcome["findings"] if f["place"]["path"] == "crash.py")
    assert "killed by SIG" in crashed["compiler"]
    assert crashed["source_line"].lstrip().startswith("o_ref[...] = jnp.dot")
    assert (outcome["exit_status"], Path("k.py").read_text()) == (1, IOTA_MENDED)


def test_a_compiler_that_does_not_finish_is_a_finding(pool):
    # Quick to trace, and the compiler unrolls it for minutes.
    body = "x = x_ref[...]\nfor _ in range(60):\n    x = jnp.sin(jnp.dot(x, x))\no_ref[...] = x"
    source = kernel(body).replace("return pl.pallas_call(kernel, out)(*arrays)", _ONLY_LOWERED)
    entry = CALL.replace("8,128", "1024,1024")
    [finding] = fixtures.mend(source.encode(), ".", pool, entry, timeout=8).outcome.findings
    assert "did not finish compiling" in finding.cause


_ONLY_LOWERED = "jax.jit(pl.pallas_call(kernel, out)).lower(*arrays)"


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (LOAD + "#" * 5_000_000, "larger than 5 MB"),
        (LOAD + "x = " + "[" * 5000 + "]" * 5000, "nested"),
        (LOAD + "x = " + "-" * 100_000 + "1", "nested"),
        (LOAD + "\0", "NUL byte"),
        (LOAD.encode("utf-16"), "UTF-16"),
        (LOAD.encode() + b"'\xe9'", "not UTF-8"),
    ],
    ids=["large", "brackets", "operators", "NUL", "UTF-16", "undeclared encoding"],
)
def test_input_past_a_limit_is_refused_within_a_cap_on_memory_and_time(data, words):
    write({"k.py": data})
    before = snapshot()
    ran = tool("fix", timeout=60, **limited(resource.RLIMIT_AS, 500 << 20))
    assert (ran.returncode, snapshot()) == (2, before)
    assert ran.stderr.startswith("error: k.py")
    assert words in ran.stderr


def attempts_to_connect(*arguments):
    """In a network namespace with no routes, the kernel counts each attempt, and nothing leaves."""
    counters = 'status=$?; grep -h "^Ip:\\|Ip6OutNoRoutes" /proc/net/snmp*; exit $status'
    script = f'"$@" >&2; {counters}'
    command = ["unshare", "--map-root-user", "--net", "sh", "-c", script, "sh", TOOL, *arguments]
    env = {name: value for name, value in os.environ.items() if not name.startswith("TPU_")}
    ran = subprocess.run(command, capture_output=True, text=True, env=env)
    assert ran.returncode == 0, ran.stderr
    names, values, *sixes = (line.split() for line in ran.stdout.splitlines())
    return int(values[names.index("OutNoRoutes")]) + sum(int(line[1]) for line in sixes)


def test_a_full_run_tries_no_ip_connection():
    write({"k.py": IOTA, "gpu.py": fixtures.named("ref-view/view").path.read_text()})
    assert attempts_to_connect("fix", "--no-cache", ENTRY, "--entry=gpu.py:run(*inputs())") == 0
    assert Path("k.py").read_text() == IOTA_MENDED


def test_an_attempt_to_connect_would_be_seen():
    write({"dials.py": "import socket\nsocket.socket().connect_ex(('127.0.0.1', 9))\n"})
    assert attempts_to_connect("check", "--run=python dials.py") == 1
