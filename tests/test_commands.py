"""The installed command, as a user meets it."""

import contextlib
import os
import pty
import subprocess
import sys
from pathlib import Path

import pallas_fix
import pytest

from .support import TOOL, fixtures
from .support.command import git, report, snapshot, tool, write
from .support.kernels import AS_SCRIPT, ENTRY, IOTA, IOTA_MENDED, LOAD, LOAD_MENDED, SORT, SOUND


def test_check_reads_like_a_compiler_and_writes_nothing():
    write({"k.py": IOTA})
    ran = tool("check", ENTRY)
    assert (ran.returncode, snapshot()) == (1, {"k.py": IOTA.encode()})
    heading, line, marks = ran.stdout.splitlines()[:3]
    assert heading == "k.py:8:31: error[float-iota]: the TPU compiler cannot count in float32"
    assert (
        line[marks.index("^") : len(marks)] == "lax.broadcasted_iota(jnp.float32, x_ref.shape, 1)"
    )
    assert "verified: compiled for tpu-v5e, exact" in ran.stdout


def test_dry_run_prints_only_the_patch_whatever_the_driver_prints():
    noise = "import os\nprint('noise')\nos.write(1, b'noise')\n"
    write({"k.py": IOTA + noise + AS_SCRIPT})
    ran = tool("fix", "--dry-run", "k.py")
    assert ran.returncode == 0
    assert ran.stderr.startswith("Running for tpu-v5e: python k.py")
    assert ran.stdout.startswith("--- a/k.py\n")
    assert "noise" not in ran.stdout
    git("apply", input=ran.stdout.encode())
    assert Path("k.py").read_text() == IOTA_MENDED + noise + AS_SCRIPT


def test_bad_files_and_drivers_are_listed_and_the_rest_is_mended():
    bad = {
        "syntax.py": "import pallas\ndef (",
        "unrelated.py": "def (",
        "raises.py": "raise KeyError('no data')",
        "exits.py": "import sys\nsys.exit(3)",
        "dies.py": "import os\nos._exit(4)",
    }
    write({"k.py": IOTA, **bad})
    runs = [f"--run=python {name}.py" for name in ("raises", "exits", "dies")]
    ran = tool("fix", ENTRY, "--entry=k.py:missing()", *runs)
    assert (ran.returncode, Path("k.py").read_text()) == (2, IOTA_MENDED)
    for words in ("syntax.py:2", "KeyError: 'no data'", "status 3", "status 4", "no 'missing'"):
        assert words in ran.stderr
    assert "unrelated" not in ran.stderr
    assert "Traceback" not in ran.stderr


def test_a_driver_that_hangs_is_stopped_and_verbose_shows_tracebacks():
    write({"k.py": SOUND, "hangs.py": "while True: pass", "raises.py": "1 / 0"})
    ran = tool("check", "-v", "--timeout=2", "--run=python hangs.py", "--run=python raises.py")
    assert ran.returncode == 2
    assert "did not finish in 2 s" in ran.stderr
    assert "Traceback" in ran.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere.py"], "nowhere.py: no such file"),
        (["--target=tpu-v5"], "Did you mean 'tpu-v5"),
        (["--select=unsigned_dot"], "Did you mean 'unsigned-dot'"),
        (["--strategy=unsigned-dot=zero"], "unknown unsigned-dot strategy"),
        (["--entry=k.py"], "FILE:EXPR"),
        (["--entry=k.py:run("], "does not parse"),
        (["--entry=other.py:run()"], "other.py: no such file"),
        (["--run=make test"], "--run takes"),
        (["--static", ENTRY], "--static runs no code"),
        (["--dry-run", "--commit"], "cannot --commit"),
        (["--python=nowhere"], "no such Python"),
        (["--shard=3/2"], "from 1 to N"),
        (["--configured"], "has neither `entries` nor `run`"),
        (["--timeout=0"], "positive"),
    ],
)
def test_bad_usage_changes_nothing(arguments, words):
    write({"k.py": LOAD})
    ran = tool("fix", *arguments)
    assert (ran.returncode, snapshot()) == (2, {"k.py": LOAD.encode()})
    assert words in ran.stderr
    assert "Traceback" not in ran.stderr


def test_an_unreached_kernel_gets_an_entry_and_is_never_called_clean():
    write({"k.py": SOUND.replace("*arrays)", "x)").replace("arrays[0]", "x") + "open('ran', 'w')"})
    ran = tool("check")
    assert ran.returncode == 2
    assert "--entry 'k.py:run(float32[8,128])'" in ran.stdout
    assert not Path("ran").exists()
    assert [tool("check", "--static", *strict).returncode for strict in ([], ["--strict"])] == [
        0,
        1,
    ]


def test_static_runs_nothing_and_reports_what_the_source_proves():
    proved = fixtures.named("out-dtype/warpgroup").path.read_text()
    write({"k.py": proved + "open('ran', 'w')\n", "unknown.py": SORT})
    outcome = report("check", "--static")
    assert [finding["rule"] for finding in outcome["findings"]] == ["out-dtype"]
    assert (outcome["summary"]["found"], outcome["summary"]["reached"]) == (2, 0)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("pasted", "rule", "truth"),
    [
        ("jnp.matmul(x_u8, w_u8)", "unsigned-dot", "wraps"),
        ("x + y.astype(jnp.int64)", "out-dtype", "carries no `out_dtype`"),
        ("ref_i32.view(jnp.float32)", "ref-view", "no such method"),
        ("Array dtype mismatch: expected bf16 got f32", "inline-mgpu-dtype", "bfloat16"),
        ("E  Reductions over unsigned\nE  integers not implemented", "reduction-dtype", "int32"),
        ("masked_store", "masked-store", "select"),
    ],
)
def test_explain(pasted, rule, truth):
    for ran in (tool("explain", pasted), tool("explain", "-", input=f"{pasted}\n")):
        assert ran.stdout.startswith(f"{rule}: ")
        assert truth in ran.stdout


def test_explain_admits_what_it_does_not_know():
    ran = tool("explain", "ZeroDivisionError: division by zero")
    assert (ran.returncode, ran.stdout) == (2, "")
    assert "unsigned-dot" in tool("explain").stdout


def test_doctor_compiles_for_every_target():
    ran = tool("doctor")
    assert ran.returncode == 0, ran.stdout
    assert f"jax {fixtures.JAX}" in ran.stdout
    assert (ran.stdout.count("compiled (tpu)"), ran.stdout.count("compiled (triton)")) == (5, 3)


def on_a_terminal(*arguments, **env):
    reader, writer = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}
    process = subprocess.Popen([TOOL, *arguments], stdout=writer, stderr=writer, env=env)
    os.close(writer)
    shown = b""
    with contextlib.suppress(OSError), open(reader, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            shown += chunk
    process.wait()
    return shown


def test_a_terminal_gets_colour_and_progress_unless_told_otherwise():
    write({"old.py": LOAD, "k.py": SOUND})
    assert b"\x1b[" in on_a_terminal("check", "--static")
    plain = on_a_terminal("check", ENTRY, NO_COLOR="1")
    assert b"\x1b" not in plain
    assert b"\rtpu-v5e: compiling kernel" in plain


def test_version_and_completion():
    assert tool("--version").stdout == f"pallas-fix {pallas_fix.__version__}\n"
    asked = {"_PALLAS_FIX_COMPLETE": "bash_complete", "COMP_CWORD": "3"}
    env = {**os.environ, **asked, "COMP_WORDS": "pallas-fix fix --select unsi"}
    assert tool(env=env).stdout == "plain,unsigned-dot\n"


@pytest.mark.parametrize("arguments", [["--help"], ["explain", "out-dtype"], ["check", "--static"]])
def test_quick_commands_import_nothing_heavy(arguments):
    write({"k.py": SOUND})
    command = [sys.executable, "-X", "importtime", "-m", "pallas_fix", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "click" in imported
    assert imported.isdisjoint({"jax", "numpy", "libcst", "git"})


def test_the_api_gives_what_the_json_holds():
    write({"k.py": LOAD})
    assert pallas_fix.check("k.py", static=True).as_json() == report("check", "k.py", "--static")
    [preview] = pallas_fix.fix(static=True, dry_run=True).files
    assert not preview.written
    assert "+    o_ref[...] = x_ref[:]" in preview.diff
    assert pallas_fix.fix(Path("k.py"), static=True).exit_status == 0
    assert Path("k.py").read_text() == LOAD_MENDED
    with pytest.raises(pallas_fix.PallasFixError, match="unknown target"):
        pallas_fix.check(targets=["tpu"])
