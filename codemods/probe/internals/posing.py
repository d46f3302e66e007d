"""Makes the CPU pose as the target, so that drivers choose its kernels and skip no tests."""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

import jax
from jax._src import xla_bridge
from jax._src.lib import xla_client

from ...targets import DEFAULT_TPU, TARGETS, Target
from . import patching

_DEVICES = 4  # For `shard_map`. A driver that asks for another number gets it.
# The parts of JAX that choose kernels by chip. The rest must know that it runs on a CPU.
_FOOLED = (
    "jax.experimental",
    *(f"jax._src.{name}" for name in ("pallas", "test_util", "mesh", "tpu_info", "gpu_info")),
)
_target = TARGETS[DEFAULT_TPU]
_real_platform = xla_client.Device.platform.__get__


def pose_as(target: Target) -> None:
    global _target
    if target != _target:
        _target = target
        jax.clear_caches()


def install() -> None:
    if "device_count" not in (flags := os.environ.get("XLA_FLAGS", "")):
        os.environ["XLA_FLAGS"] = f"{flags} --xla_force_host_platform_device_count={_DEVICES}"
    _pose_devices()
    for module in (jax, xla_bridge):
        for name in ("devices", "local_devices", "device_count", "local_device_count"):
            setattr(module, name, _on_the_cpu(getattr(module, name)))
        vars(module)["default_backend"] = _either(lambda: _target.platform, module.default_backend)
    jax.lax.platform_dependent = _platform_dependent
    patching.on_import("jax._src.test_util", _pose_test_util)
    # Mosaic GPU 0.10 reads this from a mesh's abstract device, and takes 9.0 without it.
    jax.sharding.AbstractDevice.compute_capability = property(
        lambda _: _target.compute_capability or "9.0"
    )


def _is_fooled(depth: int = 2) -> bool:
    module = str(sys._getframe(depth).f_globals.get("__name__"))
    return not module.startswith("jax.") or module.startswith(_FOOLED)


def _either(posed: Callable[[], Any], real: Callable[[], Any]) -> Callable[[], Any]:
    return lambda: posed() if _is_fooled() else real()


def _pose_devices() -> None:
    both: dict[str, Callable[[Any], Any]] = {
        "platform": lambda _: _target.platform,
        "device_kind": lambda _: _target.device_kind,
    }
    tpu: dict[str, Callable[[Any], Any]] = {
        "num_cores": lambda _: _target.cores,
        "coords": lambda device: [device.id % 2, device.id // 2, 0],
        "core_on_chip": lambda _: 0,
        "slice_index": lambda _: 0,
    }
    gpu: dict[str, Callable[[Any], Any]] = {
        "compute_capability": lambda _: _target.compute_capability,
        "core_count": lambda _: _target.cores,
        "shared_memory_per_block_optin": lambda _: _target.shared_memory,
    }
    for platform, attributes in ((None, both), ("tpu", tpu), ("gpu", gpu)):
        for name, posed in attributes.items():
            setattr(xla_client.Device, name, _attribute(name, posed, platform))


def _attribute(name: str, posed: Callable[[Any], Any], platform: str | None) -> property:
    real = getattr(xla_client.Device, name, None)

    def get(device: Any) -> Any:
        if _real_platform(device) == "cpu" and platform in (None, _target.platform):
            if platform is not None or _is_fooled():
                return posed(device)
        if real is None:
            raise AttributeError(name)  # Python then asks the device's own `__getattr__`.
        return real.__get__(device)

    return property(get)


def _names() -> tuple[str, ...]:
    return ("cuda", "gpu") if _target.platform == "gpu" else ("tpu",)


def _on_the_cpu(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def ask(*args: Any, **options: Any) -> Any:
        def backend(value: Any) -> Any:
            return "cpu" if isinstance(value, str) and value in _names() else value

        return function(*map(backend, args), **{k: backend(v) for k, v in options.items()})

    return ask


def _platform_dependent(*args: Any, default: Any = None, **branches: Any) -> Any:
    chosen = next((branches[name] for name in _names() if name in branches), default)
    return (chosen or branches["cpu"])(*args)


def _pose_test_util(module: Any) -> None:
    module.device_under_test = lambda: _target.platform
    module.is_device_cuda = lambda: _target.platform == "gpu"
