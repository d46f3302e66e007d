"""Memory operations that Pallas no longer exports, on the primitives that they were made of."""

import importlib
from collections.abc import Callable
from typing import Any

from jax._src.pallas import primitives


def load(ref: Any, idx: Any, **options: Any) -> Any:
    return primitives.load(ref, idx, **options)


def swap(ref: Any, idx: Any, val: Any, **options: Any) -> Any:
    return primitives.swap(ref, idx, val, **options)


def store(ref: Any, idx: Any, val: Any, **options: Any) -> None:
    swap(ref, idx, val, **options)


def atomic(name: str) -> Callable[..., Any]:
    return getattr(importlib.import_module("jax._src.pallas.triton.primitives"), name)  # type: ignore[no-any-return]
