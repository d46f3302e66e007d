"""Questions about dtypes, which rules know by name."""

import re
from collections.abc import Iterable


def bits(dtype: str) -> int:
    match = re.search(r"\d+", dtype)
    return int(match[0]) if match else 1 if dtype == "bool" else 32


def is_float(dtype: str) -> bool:
    return "float" in dtype


def is_unsigned(dtype: str) -> bool:
    return dtype.startswith("uint")


def is_narrow(dtype: str) -> bool:
    return bits(dtype) < 32


def wide(dtype: str) -> str:
    return "float32" if is_float(dtype) else "int32"


def spelled(dtype: str) -> str:
    return "jnp.bool_" if dtype == "bool" else f"jnp.{dtype}"


def listed(dtypes: Iterable[str]) -> str:
    return " and ".join(dict.fromkeys(dtypes))
