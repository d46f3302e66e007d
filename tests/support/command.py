"""Runs the installed command, and real git."""

import json
import subprocess
from pathlib import Path

from . import TOOL


def tool(*arguments, cwd=None, **more):
    command = [TOOL, *map(str, arguments)]
    more.setdefault("stdin", None if "input" in more else subprocess.DEVNULL)
    return subprocess.run(command, cwd=cwd, capture_output=True, **{"text": True, **more})


def report(*arguments, **more):
    ran = tool(*arguments, "--format", "json", **more)
    assert ran.stdout, ran.stderr
    outcome = json.loads(ran.stdout)
    assert outcome["exit_status"] == ran.returncode
    return outcome


def git(*arguments, cwd=None, **more):
    ran = subprocess.run(["git", *map(str, arguments)], cwd=cwd, capture_output=True, **more)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.decode().rstrip("\n")


def commit_all(folder=None):
    git("init", "--quiet", "--initial-branch=main", cwd=folder)
    git("config", "user.name", "Test", cwd=folder)
    git("config", "user.email", "test@example.com", cwd=folder)
    git("add", ".", cwd=folder)
    git("commit", "--quiet", "--message=Start", cwd=folder)


def write(files, folder="."):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def snapshot(folder="."):
    paths = (p for p in Path(folder).rglob("*") if p.is_file() and ".git" not in p.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}
