"""Commits edits with the user's own git, so that identity, signing and hooks all apply."""

import contextlib
import os
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..errors import PallasFixError
from . import writing
from .encoding import read_bytes
from .files import is_under, shown

_IN_PROGRESS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class Commit(NamedTuple):
    message: str
    contents: writing.Contents


class Repository:
    """A repository that is ready for commits. Anything in the way is an error here, up front."""

    def __init__(self, path: str, branch: str | None = None) -> None:
        try:
            import git
        except ImportError:
            raise PallasFixError("committing needs git, which is not installed") from None
        # `Git`, not `Repo`: it reads every kind of index and repository that git itself does.
        self._git = git.Git(path if os.path.isdir(path) else os.path.dirname(path))
        self._branch = branch
        try:
            self.root = os.path.realpath(self._run("rev-parse", "--show-toplevel"))
        except PallasFixError as error:
            raise PallasFixError(f"{shown(path)}: no usable git repository: {error}") from None
        self._git = git.Git(self.root)
        self._check()

    def _run(self, *arguments: str) -> str:
        status, output, errors = self._git.execute(
            ["git", *arguments], with_extended_output=True, with_exceptions=False
        )
        if status:
            raise PallasFixError(f"{output}\n{errors}".strip() or f"git {arguments[0]} failed")
        return str(output)

    def _succeeds(self, *arguments: str) -> bool:
        with contextlib.suppress(PallasFixError):
            self._run(*arguments)
            return True
        return False

    def _check(self) -> None:
        for name, operation in _IN_PROGRESS.items():
            if os.path.exists(os.path.join(self.root, self._run("rev-parse", "--git-path", name))):
                raise PallasFixError(f"a {operation} is in progress; finish or abort it first")
        if not self._succeeds("rev-parse", "--verify", "HEAD"):
            raise PallasFixError("the repository has no commits yet; commit your files first")
        if not all(self._succeeds("var", f"GIT_{who}_IDENT") for who in ("AUTHOR", "COMMITTER")):
            raise PallasFixError(
                "git has no identity; set user.name and user.email with git config"
            )
        if self._branch is not None:
            ref = f"refs/heads/{self._branch}"
            if self._branch.startswith("-") or not self._succeeds("check-ref-format", ref):
                raise PallasFixError(f"{self._branch!r} is not a valid branch name")
            if self._succeeds("show-ref", "--verify", ref):
                raise PallasFixError(
                    f"the branch {self._branch} exists; name another with --branch"
                )

    def _literal(self, paths: Collection[str]) -> list[str]:
        return ["--", *(f":(literal){os.path.relpath(path, self.root)}" for path in paths)]

    def _require_clean(self, paths: Collection[str]) -> None:
        def is_clean(path: str) -> bool:
            if not is_under(path, self.root):
                return False
            # Capital H: tracked, and not hidden from `status` by assume-unchanged or the like.
            is_tracked = self._run("ls-files", "-v", *self._literal([path])).startswith("H")
            return is_tracked and not self._run("status", "--porcelain", *self._literal([path]))

        if dirty := [shown(path) for path in sorted(paths) if not is_clean(path)]:
            raise PallasFixError(
                f"nothing was written: commit or stash your own changes to {', '.join(dirty)} first"
            )

    def commit(self, commits: Sequence[Commit]) -> list[str]:
        """Make all the commits, or put everything back. Returns their ids."""
        with writing.locked(self.root):  # Or putting back could take another run's commits too.
            return self._commit_all(commits)

    def _commit_all(self, commits: Sequence[Commit]) -> list[str]:
        originals = {p: old for c in reversed(commits) for p, (old, _) in c.contents.items()}
        self._require_clean(originals)
        start = self._run("rev-parse", "HEAD")
        home = self._run("rev-parse", "--symbolic-full-name", "HEAD")
        if self._branch is not None:
            self._run("checkout", "--quiet", "--no-track", "-b", self._branch)
        written: set[str] = set()
        made = []
        try:
            for message, contents in commits:
                with writing.uninterrupted():
                    writing.write(contents)
                    written.update(contents)
                made.append(self._commit(message, contents))
        except BaseException:
            with writing.uninterrupted():
                self._put_back(start, home, {path: originals[path] for path in written})
            raise
        return made

    def _commit(self, message: str, contents: writing.Contents) -> str:
        try:
            self._run(
                "commit", "--quiet", "--only", f"--message={message}", *self._literal(contents)
            )
        except PallasFixError as error:
            raise PallasFixError(
                f"git refused the commit, so everything was put back:\n{error}"
            ) from None
        listing = self._run("diff-tree", "-r", "-z", "--name-only", "--no-commit-id", "HEAD")
        is_ours = len(listing.strip("\0").split("\0")) == len(contents)
        if not is_ours or any(read_bytes(path) != new for path, (_, new) in contents.items()):
            raise PallasFixError(
                "a git hook changed the commit after it was verified, so everything was put back;"
                " run `fix` without committing, and commit the result yourself"
            )
        return self._run("rev-parse", "HEAD")

    def _put_back(self, start: str, home: str, originals: dict[str, bytes]) -> None:
        self._run("reset", "--quiet", "--soft", start)
        if originals:
            self._run("reset", "--quiet", start, *self._literal(originals))
            now = {path: read_bytes(path) for path in originals}
            writing.write({path: (now[path], old) for path, old in originals.items()})
        if self._branch is not None:
            if home == "HEAD":
                self._run("update-ref", "--no-deref", "HEAD", start)
            else:
                self._run("symbolic-ref", "HEAD", home)
            self._run("branch", "--delete", "--force", self._branch)
