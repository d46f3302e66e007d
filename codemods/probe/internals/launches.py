"""A launch as JAX holds it just before lowering: enough to compile or interpret it again."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np
from jax._src import config

from ..protocol import Array, Backend, Span
from . import jaxprs


@dataclasses.dataclass(frozen=True)
class Origin:
    """Where a launch was built.

    It travels in the launch's `interpret` parameter, which survives every transformation. Being
    false, it also undoes the `interpret=True` that would make any target accept the kernel.
    """

    key: str
    order: int
    name: str
    function: Span | None
    callers: tuple[Span, ...]
    backend: Any  # Known before tracing, if the launch names one.

    def __bool__(self) -> bool:
        return False


def backend_of(*settings: object) -> Backend | None:
    """The backend that a launch's compiler parameters or mesh belong to."""
    for setting in settings:
        module = type(setting).__module__
        if ".pallas.mosaic_gpu" in module:
            return "mosaic-gpu"
        if ".pallas.triton" in module:
            return "triton"
        if ".pallas.mosaic" in module:
            return "tpu"
    return None


def default_gpu_backend() -> Backend:
    flag = getattr(config, "jax_pallas_use_mosaic_gpu", None)
    return "mosaic-gpu" if flag is not None and flag.value else "triton"


def lowering_flags() -> dict[str, Any]:
    """The settings that lowering reads, and that a driver may change for a while."""
    names = [name for name in config.config._value_holders if name.startswith("jax_pallas")]
    holders = {name: config.config._value_holders[name] for name in ("jax_enable_x64", *names)}
    return {name: holder.value for name, holder in holders.items() if callable(holder)}


@dataclasses.dataclass(frozen=True, eq=False)
class Call:
    primitive: Any
    params: Mapping[str, Any]
    inputs: tuple[Any, ...]
    flags: Mapping[str, Any]
    mesh: tuple[tuple[str, int], ...] = ()  # Of the `shard_map` around it.

    @functools.cached_property
    def equations(self) -> list[jaxprs.Placed]:
        return list(jaxprs.walk(self.params))

    @functools.cached_property
    def spans(self) -> frozenset[Span]:
        return frozenset(span for _, frames in self.equations for span in frames)

    @functools.cached_property
    def fingerprint(self) -> str:
        return jaxprs.fingerprint((self.params, self.inputs, self.flags, self.mesh))

    @functools.cached_property
    def structure(self) -> str:
        return jaxprs.fingerprint((self.params, self.inputs), structure_only=True)

    @property
    def kernel_meshes(self) -> tuple[Any, ...]:
        return tuple(filter(None, self.params.get("meshes") or [self.params.get("mesh")]))

    @property
    def backend(self) -> Backend | None:
        return backend_of(self.params["compiler_params"], *self.kernel_meshes)

    @property
    def defaults(self) -> frozenset[str]:
        """What this launch runs under only because JAX has changed a default."""
        with self.settings():
            if self.backend is None and default_gpu_backend() == "mosaic-gpu":
                return frozenset({"backend"})
        if self.backend != "mosaic-gpu" or jax.__version_info__ < (0, 11):
            return frozenset()
        semantics = getattr(self.params["compiler_params"], "lowering_semantics", None)
        is_lane = getattr(semantics, "name", "") == "Lane"
        return frozenset() if is_lane else frozenset({"semantics"})

    @property
    def aliases(self) -> bool:
        return bool(self.params.get("input_output_aliases"))

    @property
    def index_operands(self) -> int:
        """How many leading operands are grid bounds or prefetched scalars."""
        grid = self.params.get("grid_mapping")
        return int(grid.num_dynamic_grid_bounds + grid.num_index_operands) if grid else 0

    @property
    def blocks(self) -> tuple[tuple[Array, Array], ...]:
        grid = self.params.get("grid_mapping")
        if grid is None:
            return tuple((jaxprs.array(aval),) * 2 for aval in self.inputs)
        return tuple(
            (jaxprs.array(mapping.array_aval), _block(mapping)) for mapping in grid.block_mappings
        )

    def operand_bytes(self) -> int | None:
        """None if an operand is no plain array, such as a semaphore."""
        if not all(isinstance(getattr(x, "dtype", None), np.dtype) for x in self.inputs):
            return None
        return sum(math.prod(x.shape) * x.dtype.itemsize for x in self.inputs)

    @property
    def interpreted_bytes(self) -> int:
        """What the generic interpreter copies: each operand, at every step of the grid."""
        grid = getattr(self.params.get("grid_mapping"), "grid", ())
        return math.prod(n for n in grid if isinstance(n, int)) * (self.operand_bytes() or 0)

    def shapes(self, sharding: Any = None) -> list[jax.ShapeDtypeStruct]:
        return [
            jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak_type, sharding=sharding)
            for x in self.inputs
        ]

    def bind(self, *operands: Any, interpret: Any = False) -> list[Any]:
        params = {**self.params, "interpret": interpret, "debug": False}
        return list(type(self.primitive).bind(self.primitive, *operands, **params))

    def substituted(self, stand_in: jaxprs.StandIn) -> "Call":
        return dataclasses.replace(self, params=jaxprs.substitute(self.params, stand_in))

    @contextlib.contextmanager
    def settings(self) -> Iterator[None]:
        """The settings that it was lowered under, and no mesh that a driver left behind."""
        with contextlib.ExitStack() as stack:
            for name, value in self.flags.items():
                holder = config.config._value_holders[name]
                if holder.value != value:
                    stack.enter_context(holder(value))
            stack.enter_context(jax.set_mesh(None))
            yield


def _block(mapping: Any) -> Array:
    shape = tuple(getattr(size, "block_size", 1) for size in mapping.block_shape)
    return Array(str(mapping.array_aval.dtype), tuple(n if type(n) is int else -1 for n in shape))
