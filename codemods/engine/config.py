"""Reads `[tool.pallas-fix]` from `pyproject.toml`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import PallasFixError, unknown
from ..source.files import shown
from .settings import Settings

# Each key's field in `Settings`, and its type.
_KEYS: dict[str, tuple[str, type]] = {
    "targets": ("targets", list),
    "entries": ("entries", list),
    "run": ("runs", list),
    "select": ("select", list),
    "ignore": ("ignore", list),
    "exclude": ("exclude", list),
    "strategies": ("strategies", dict),
    "verify": ("verify", str),
    "min-jax": ("min_jax", str),
    "assume-dtypes": ("assume_dtypes", bool),
    "strict": ("strict", bool),
    "jobs": ("jobs", int),
    "timeout": ("timeout", float),
}
_KINDS: dict[type, str] = {list: "a list of strings", dict: "a table of strings", str: "a string"}
_KINDS |= {bool: "true or false", int: "a whole number", float: "a number"}


def resolve(given: Mapping[str, Any]) -> Settings:
    """The settings that were given, over those of the project that holds the first path."""
    paths = given.get("paths") or (".",)
    home = project_folder(paths)
    configured = read(os.path.join(home, "pyproject.toml")) if home else {}
    given = dict(given)
    if given.pop("configured", False) and not (configured.get("entries") or configured.get("runs")):
        raise PallasFixError("--configured: [tool.pallas-fix] has neither `entries` nor `run`")
    has_drivers = bool(given.get("entries") or given.get("runs"))
    if has_drivers or given.get("static"):
        configured = {k: v for k, v in configured.items() if k not in ("entries", "runs")}
    strategies = {**configured.get("strategies", {}), **given.get("strategies", {})}
    # Drivers on the command line are relative to where it was typed; others, to the project.
    is_configured = "entries" in configured or "runs" in configured
    workdir = given.get("workdir") or (home if is_configured and home else ".")
    places = {"paths": paths, "root": home or workdir, "workdir": workdir}
    return Settings(**{**configured, **given, **places, "strategies": strategies})


def project_folder(paths: Sequence[str]) -> str | None:
    folder = os.path.realpath(paths[0])
    while True:
        if any(os.path.exists(os.path.join(folder, name)) for name in ("pyproject.toml", ".git")):
            return folder
        if folder == (folder := os.path.dirname(folder)):
            return None


def read(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            data = file.read()
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise PallasFixError(f"{shown(path)}: cannot be read: {error.strerror}") from None
    try:
        return parse(data)
    except PallasFixError as error:
        raise PallasFixError(f"{shown(path)}: {error}") from None


def parse(data: bytes) -> dict[str, Any]:
    is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    if "pallas" not in text.lower():
        return {}
    import tomllib

    try:
        tools = tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n")).get("tool")
    except (ValueError, RecursionError) as error:
        raise PallasFixError(f"it is not valid TOML: {error}") from None
    tools = tools if isinstance(tools, dict) else {}
    for name in tools:
        if name != "pallas-fix" and name.lower().replace("_", "").replace("-", "") == "pallasfix":
            raise PallasFixError(f"[tool.{name}] should be spelled [tool.pallas-fix]")
    table = tools.get("pallas-fix", {})
    if not isinstance(table, dict):
        raise PallasFixError("[tool.pallas-fix] must be a table")
    fields = {_field(key, value): value for key, value in table.items()}
    Settings(**fields).validate()
    return fields


def _field(key: str, value: Any) -> str:
    if key not in _KEYS:
        raise unknown("key in [tool.pallas-fix]:", key, list(_KEYS))
    name, kind = _KEYS[key]
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    is_right = type(value) is kind or (kind is float and type(value) is int)
    if not is_right or not all(isinstance(item, str) for item in items):
        raise PallasFixError(f"{key} in [tool.pallas-fix] must be {_KINDS[kind]}")
    return name
