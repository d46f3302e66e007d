"""`fix --commit` and `migrate`, with real git."""

import os
import subprocess
from pathlib import Path

import pytest

from .support import TOOL
from .support.command import commit_all, git, report, snapshot, tool, write
from .support.kernels import AS_SCRIPT, IOTA, LOAD, LOAD_MENDED, RENAMED, SORT

ODD = "mes noyaux/é [1] $(x).py"


@pytest.fixture(autouse=True)
def repository(empty_folder):
    write({ODD: LOAD, "params.py": RENAMED, "notes.txt": "one\n", "todo.txt": "one\n"})
    commit_all()


def state():
    refs = git("for-each-ref"), git("rev-parse", "--symbolic-full-name", "HEAD")
    return snapshot(), git("status", "--porcelain"), git("diff", "--cached"), refs


def hook(script):
    write({".git/hooks/pre-commit": f"#!/bin/sh\n{script}\n"})
    os.chmod(".git/hooks/pre-commit", 0o755)


def assert_refused(words, *arguments):
    before = state()
    ran = tool(*arguments or ("fix", "--commit"), "--static")
    assert (ran.returncode, state()) == (2, before)
    assert words in ran.stderr


def test_a_commit_for_each_rule_and_other_work_stays_as_it_was():
    write({"notes.txt": "staged\n", "todo.txt": "unstaged\n", "new.txt": ""})
    git("add", "notes.txt")
    status = git("status", "--porcelain")
    assert len(report("fix", "--commit", "--static")["commits"]) == 2
    assert git("status", "--porcelain") == status
    assert (
        git("log", "--format=%an: %s", "--", ODD).splitlines()[0]
        == "Test: Mend removed-api in 1 place"
    )
    assert git("show", "--format=", "--name-only", "HEAD", "HEAD~").count("\n") == 1
    message = git("log", "-1", "--format=%b", "--", f":(literal){ODD}")
    for words in ("pl.load was removed", f"{ODD}:8", "unchecked, structural"):
        assert words in message


@pytest.mark.parametrize("staged", [False, True])
def test_uncommitted_changes_to_an_edited_file(staged):
    write({"params.py": RENAMED + "# mine\n"})
    if staged:
        git("add", "params.py")
    assert_refused("params.py")


def test_an_untracked_file():
    write({"new.py": LOAD})
    assert_refused("new.py")


@pytest.mark.parametrize("arguments", [(), ("migrate",)])
def test_a_hook_that_refuses_the_second_commit(arguments):
    hook('[ "$(git rev-list --count HEAD)" = 1 ] || { echo "not today"; exit 1; }')
    assert_refused("not today", *arguments)


def test_a_hook_that_changes_the_verified_text():
    hook("git diff --cached --quiet params.py || { echo '# tidy' >> params.py; git add -u; }")
    assert_refused("hook changed")


@pytest.mark.parametrize("operation", ["merge", "rebase"])
def test_an_operation_in_progress(operation):
    for branch in ("other", "mine"):
        git("checkout", "--quiet", "-b", branch, "main")
        write({"notes.txt": branch})
        git("commit", "--all", "--message", branch)
    subprocess.run(["git", operation, "other"], capture_output=True)
    assert_refused(f"a {operation} is in progress")


def test_no_identity():
    git("config", "--unset", "user.email")
    git("config", "user.useConfigOnly", "true")
    assert_refused("no identity")


def test_no_repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    write({"k.py": LOAD}, folder)
    ran = tool("fix", "--commit", "--static", cwd=folder)
    assert (ran.returncode, snapshot(folder)) == (2, {"k.py": LOAD.encode()})
    assert "no usable git repository" in ran.stderr


def test_signing_applies():
    signer = "#!/bin/sh\ncat >/dev/null\necho '\n[GNUPG:] SIG_CREATED ' >&2\necho signature\n"
    write({".git/signer": signer})
    os.chmod(".git/signer", 0o755)
    git("config", "commit.gpgsign", "true")
    git("config", "gpg.program", os.path.abspath(".git/signer"))
    assert tool("fix", "--commit", "--static").returncode == 0
    assert "gpgsig signature" in git("cat-file", "commit", "HEAD")


def test_a_linked_worktree_runs_its_hooks(tmp_path_factory):
    linked = tmp_path_factory.mktemp("elsewhere") / "arbre lié"
    git("worktree", "add", "--quiet", "-b", "linked", linked)
    hook("touch hooked")
    assert tool("fix", "--commit", "--static", cwd=linked).returncode == 0
    assert git("status", "--porcelain", cwd=linked) == "?? hooked"
    assert [(top / ODD).read_text() for top in (linked, Path())] == [LOAD_MENDED, LOAD]


def test_migrate_makes_a_branch_and_a_report_despite_a_broken_file(tmp_path_factory):
    settings = '[tool.pallas-fix]\nrun = ["python ramp.py", "python sort.py"]\n'
    write({"ramp.py": IOTA + AS_SCRIPT, "sort.py": SORT + AS_SCRIPT, "pyproject.toml": settings})
    write({"broken.py": "import pallas\ndef ("})
    commit_all()
    start, elsewhere = git("rev-parse", "main"), tmp_path_factory.mktemp("elsewhere")
    ran = tool("migrate", os.getcwd(), "--report=report.md", cwd=elsewhere)
    assert ran.returncode == 2
    assert (git("branch", "--show-current"), git("rev-parse", "main")) == (
        "pallas-fix/migrate",
        start,
    )
    assert (git("rev-list", "--count", "main.."), git("status", "--porcelain")) == ("3", "")
    text = (elsewhere / "report.md").read_text()
    for words in ("## Mended (3)", "## Left for you (1)", "## Not checked (1)", "broken.py:2"):
        assert words in text


def test_migrate_never_overwrites_a_branch():
    git("branch", "taken")
    assert_refused("the branch taken exists", "migrate", "--branch=taken")
    assert_refused("not a valid branch name", "migrate", "--branch=--force")


def test_migrate_dry_run_changes_nothing():
    before = state()
    ran = tool("migrate", "--static", "--dry-run", text=False)
    assert (ran.returncode, state()) == (0, before)
    git("apply", input=ran.stdout)
    assert Path(ODD).read_text() == LOAD_MENDED


def test_runs_at_once_make_each_commit_once():
    hook("sleep 1")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    runs = [subprocess.Popen([TOOL, "fix", "--commit", "--static"], **quiet) for _ in range(3)]
    assert {run.wait() for run in runs} in ({0}, {0, 2})
    assert (git("rev-list", "--count", "HEAD").strip(), git("status", "--porcelain")) == ("3", "")
    assert Path(ODD).read_text() == LOAD_MENDED
