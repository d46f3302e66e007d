"""Facts about the user's project: which JAX it has, and the oldest that it supports."""

import contextlib
import os
import re
import subprocess
import sys
from collections.abc import Iterator

from ..errors import PallasFixError

_REQUIREMENT = re.compile(
    r"""(?im)(?:^|["'])[ \t]*jax[ \t]*(?:\[[^\]]*\])?[ \t]*\(?([<>=!~][^"';#\n)]*)"""
)
_ASK = "import importlib.metadata as m; print(m.version('jax'))"


def interpreter(python: str) -> str:
    """The executable for `--python`, which may also name a virtual environment."""
    import shutil

    found = shutil.which(os.path.join(python, "bin", "python") if os.path.isdir(python) else python)
    if found is None:
        raise PallasFixError(f"--python {python}: no such Python interpreter")
    return os.path.abspath(found)


def installed_jax(python: str | None) -> str:
    """Read from package metadata: importing JAX takes a second."""
    if python is not None:
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            ran = subprocess.run(
                [python, "-c", _ASK], capture_output=True, text=True, timeout=60, cwd=os.sep
            )
            if ran.returncode == 0 and ran.stdout[:1].isdigit():
                return ran.stdout.strip()
        raise PallasFixError(f"--python {python}: it is no Python that has JAX installed")
    for folder in filter(os.path.isdir, sys.path):
        for name in os.listdir(folder):
            if match := re.fullmatch(r"jax-(\d.*)\.dist-info", name):
                return match[1]
    import importlib.metadata

    try:
        return importlib.metadata.version("jax")
    except importlib.metadata.PackageNotFoundError:
        raise PallasFixError("JAX is not installed") from None


def required_jax(root: str) -> list[str]:
    """The lower bounds that the project's own requirements put on JAX."""
    return [
        bound
        for requirement in _requirements(root)
        for bound in re.findall(r"(?:>=?|==|~=)\s*([0-9]+(?:\.[0-9]+)*)", requirement)[:1]
    ]


def _requirements(root: str) -> Iterator[str]:
    """From the first file that names any. Extras and dependency groups bind nobody."""
    for name in ("pyproject.toml", "setup.cfg", "setup.py", "requirements.txt"):
        try:
            with open(os.path.join(root, name), encoding="utf-8-sig", errors="replace") as file:
                text = file.read()
        except OSError:
            continue
        if name == "pyproject.toml":
            import tomllib

            with contextlib.suppress(ValueError, KeyError, TypeError):
                text = "\n".join(tomllib.loads(text)["project"]["dependencies"])
        if found := _REQUIREMENT.findall(text):
            yield from found
            return
