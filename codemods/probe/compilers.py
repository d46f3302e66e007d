"""Compiles a launch for its target with the real compiler, and no device."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from jax.experimental import topologies

from ..targets import Target
from . import locating
from .cache import Cache
from .internals.launches import Call
from .protocol import Refusal
from .recording import describe

# The description of a GPU that XLA needs in place of the device. Only the architecture and the
# limits on threads, registers and shared memory decide what compiles.
_GPU = """
platform_name: "CUDA"
device_description_str: "{target.device_kind}"
gpu_device_info {{
  cuda_compute_capability {{ major: {major} minor: {minor} feature_extension: {extension} }}
  core_count: {target.cores}  fpus_per_core: 128  clock_rate_ghz: 1.5
  threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
  registers_per_block_limit: 65536  registers_per_core_limit: 65536
  shared_memory_per_block: 49152  shared_memory_per_block_optin: {target.shared_memory}
  shared_memory_per_core: {per_core}
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  device_memory_size: 80000000000  memory_bandwidth: 2000000000000  l2_cache_size: 41943040
}}
"""


class CannotReplay(Exception):
    """The launch cannot be put before a working compiler. That is no fault of the kernel."""


def installed(packages: Mapping[str, str]) -> frozenset[str]:
    """The platforms whose compilers are installed."""
    plugins = {packages.get(f"jax-cuda{major}-pjrt") for major in (12, 13)}
    found = {"tpu": "libtpu" in packages, "gpu": packages.get("jaxlib") in plugins - {None}}
    return frozenset(platform for platform, present in found.items() if present)


@functools.cache
def devices(target: Target, count: int) -> list[Any]:
    if target.platform == "tpu":
        name = next((name for size, name in target.topologies if size >= count), None)
        if name is None:
            raise CannotReplay(f"its mesh has {count} devices")
        return list(topologies.get_topology_desc(name, "tpu").devices[:count])
    major, minor = target.compute_capability.split(".")
    extension = "ACCELERATED_FEATURES" if int(major) >= 9 else "NONE"
    per_core = target.shared_memory + 1024
    text = _GPU.format(
        target=target, major=major, minor=minor, extension=extension, per_core=per_core
    )
    found = topologies.get_topology_desc("gpu", "cuda", target_config=text, topology=f"1x1x{count}")
    return list(found.devices)


@dataclasses.dataclass(frozen=True)
class Compiler:
    target: Target
    compiles: bool  # If not, launches are only lowered.
    cache: Cache

    def refusal(self, call: Call) -> Refusal | None:
        with call.settings():
            return self._refusal(call, self._trace(call))

    def _trace(self, call: Call) -> Any:
        function: Callable[..., Any] = call.bind
        names, sizes = zip(*call.mesh, strict=True) if call.mesh else (("_",), (1,))
        try:
            count = math.prod(sizes)
            chips = devices(self.target, count) if self.compiles else jax.devices()[:count]
            mesh = jax.sharding.Mesh(np.reshape(np.array(chips), sizes), names)
            whole = jax.sharding.PartitionSpec()
            if call.mesh:
                function = jax.shard_map(
                    function, mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False
                )
            sharding = jax.sharding.NamedSharding(mesh, whole)
            jitted = jax.jit(function, out_shardings=sharding, keep_unused=True)
            return jitted.trace(*call.shapes(sharding))
        except Exception as error:
            raise CannotReplay(
                f"it cannot be rebuilt: {describe(error).splitlines()[0]}"
            ) from error

    def _refusal(self, call: Call, traced: Any) -> Refusal | None:
        platform = "cuda" if self.target.platform == "gpu" else "tpu"
        try:
            lowered = traced.lower(lowering_platforms=(platform,))
        except Exception as error:
            return locating.from_error("lower", error, call)
        if not self.compiles:
            return None
        key = self.cache.key(self.target.name, lowered.as_text())
        if self.cache.has(key):
            return None
        try:
            lowered.compile()
        except Exception as error:
            return locating.from_error("compile", error, call)
        self.cache.add(key)
        return None
