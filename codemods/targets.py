"""The chips that kernels can be compiled for."""

from typing import NamedTuple


class Target(NamedTuple):
    name: str
    platform: str  # As JAX names it: "tpu" or "gpu".
    device_kind: str
    cores: int
    # A TPU's slices by number of chips, or a GPU's compute capability and shared memory.
    topologies: tuple[tuple[int, str], ...] = ()
    compute_capability: str = ""
    shared_memory: int = 0


def _slices(chip: str, *shapes: tuple[int, str]) -> tuple[tuple[int, str], ...]:
    return tuple((devices, f"{chip}:{shape}") for devices, shape in shapes)


_FLAT = (4, "2x2"), (8, "2x4"), (16, "4x4"), (64, "8x8")
_CUBE = (4, "2x2x1"), (8, "2x2x2"), (16, "2x2x4"), (64, "4x4x4")

TARGETS = {
    target.name: target
    for target in (
        Target("tpu-v4", "tpu", "TPU v4", 2, _slices("v4", *_CUBE)),
        Target("tpu-v5e", "tpu", "TPU v5 lite", 1, _slices("v5e", *_FLAT)),
        Target("tpu-v5p", "tpu", "TPU v5", 2, _slices("v5p", *_CUBE)),
        Target("tpu-v6e", "tpu", "TPU v6 lite", 1, _slices("v6e", *_FLAT)),
        Target("tpu-7x", "tpu", "TPU7x", 1, _slices("tpu7x", *_CUBE)),
        Target("a100", "gpu", "NVIDIA A100-SXM4-80GB", 108, (), "8.0", 163 * 1024),
        Target("h100", "gpu", "NVIDIA H100 80GB HBM3", 132, (), "9.0", 227 * 1024),
        Target("b200", "gpu", "NVIDIA B200", 148, (), "10.0", 227 * 1024),
    )
}
DEFAULT_TPU = "tpu-v5e"
DEFAULT_GPU = "h100"
