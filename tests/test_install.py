"""Installed as users install it: outside the checkout, and with no extras."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from .support import ROOT
from .support.command import commit_all, git, report, write
from .support.kernels import HEADER, LOAD, SOUND, kernel

pytestmark = pytest.mark.xdist_group("install")
UNSIGNED = kernel("o_ref[...] = x_ref[...] @ x_ref[...]", header=HEADER + "import cli, codemods\n")
ENTRY = "--entry=k.py:run(uint8[128,128])"


def run(*command, **more):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **more)


def succeed(*command):
    ran = run(*command)
    assert ran.returncode == 0, ran.stdout + ran.stderr


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of what is in the working tree now."""
    folder = tmp_path_factory.mktemp("clone")
    shutil.copytree(ROOT / "codemods", folder / "codemods", ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "README.md", ".gitignore", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, folder)
    commit_all(folder)
    return folder


def test_from_a_wheel_and_from_a_git_url_and_as_another_environment(clone, tmp_path_factory):
    env = tmp_path_factory.mktemp("env")
    succeed(sys.executable, "-m", "venv", "--without-pip", env)
    pip = sys.executable, "-m", "pip", "--python", env / "bin" / "python"
    succeed(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", env, clone)
    for source in (*env.glob("*.whl"), f"git+{clone.as_uri()}"):
        succeed(*pip, "install", "--no-compile", source)
        write({"k.py": UNSIGNED, "cli.py": "", "codemods.py": ""})
        ran = run(env / "bin" / "pallas-fix", "fix", ENTRY, "--format=json")
        outcome = json.loads(ran.stdout)
        assert (ran.returncode, outcome["summary"]["mended"]) == (0, 1)
        assert outcome["findings"][0]["edit"]["evidence"]["accepted"] == "lowered"
        assert "`tpu` extra" in outcome["notes"][0]
        assert not list(env.glob("lib/*/site-packages/c[lo][id][e.]*"))
        succeed(*pip, "uninstall", "--yes", "pallas-fix")

    # That leaves an environment with JAX, but no compiler and no pallas-fix.
    write({"k.py": UNSIGNED})
    [finding] = report("fix", ENTRY, "--python", env)["findings"]
    assert (finding["status"], finding["edit"]["evidence"]["accepted"]) == ("mended", "lowered")


def test_the_pre_commit_hook(clone, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path_factory.mktemp("hooks")))
    monkeypatch.setenv("PIP_NO_COMPILE", "0")  # Pip reads this as "do not compile".
    revision = git("rev-parse", "HEAD", cwd=clone)
    hooks = {"repos": [{"repo": str(clone), "rev": revision, "hooks": [{"id": "pallas-fix"}]}]}
    write({".pre-commit-config.yaml": json.dumps(hooks), "k.py": LOAD + "open('ran', 'w')\n"})
    commit_all()
    refused = run(sys.executable, "-m", "pre_commit", "run", "--all-files")
    assert refused.returncode == 1
    assert "k.py:8:18: error[removed-api]" in refused.stdout
    write({"k.py": SOUND + "open('ran', 'w')\n"})
    succeed(sys.executable, "-m", "pre_commit", "run", "--all-files")
    assert not Path("ran").exists()
