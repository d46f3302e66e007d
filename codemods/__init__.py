"""Mends JAX Pallas kernels that their target refuses, and shows that each edit is sound.

     drivers ──► record ──► compile ──► locate ──► propose ──► verify ──► keep
                               ▲                                  │
                               └──────── next fault ◄─────────────┘

`engine` runs this loop. `probe` records, compiles and compares, in worker processes. `rules`
propose edits, `source` makes them, and `report` says what was shown.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import check, fix
    from .errors import PallasFixError
    from .outcome import Outcome

__version__ = "0.1.0"
__all__ = ["Outcome", "PallasFixError", "__version__", "check", "fix"]

_HOMES = {"check": "api", "fix": "api", "Outcome": "outcome", "PallasFixError": "errors"}


def __getattr__(name: str) -> Any:
    """Import late, so that `pallas-fix --help` and the workers load only what they use."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import importlib

    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
