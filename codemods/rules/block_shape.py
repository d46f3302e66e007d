"""A block whose shape the target cannot tile.

    TPU:    ... the last two dimensions of your block shape are divisible by 8 and 128
    Triton: ... all tensors have a size that is a power of 2

No edit is made: another block shape needs another grid and other index maps, and changes what
each step of the kernel sees.
"""

import re

from ..probe.protocol import Array
from .rule import Fault, Rule

_TPU = r"block shape are divisible by|rank 1 block shapes"
_TRITON = r"power of 2"


def _rounded(whole: Array, block: Array) -> list[int]:
    """The nearest larger block that the TPU takes."""
    tiles = ([1] * len(block.shape) + [8, 128])[-len(block.shape) :] if block.shape else []
    sizes = zip(block.shape, whole.shape, tiles, strict=False)
    return [n if n == full else min(-(-n // tile) * tile, full) for n, full, tile in sizes]


def diagnose(fault: Fault) -> str | None:
    if re.search(_TPU, fault.message):
        rule = (
            "the last two dimensions of a TPU block must be multiples of 8 and 128, or the"
            " array's own"
        )
        for whole, block in fault.launch.blocks:
            if (better := _rounded(whole, block)) != list(block.shape):
                return f"{rule}: {whole} is cut into {list(block.shape)}, where {better} would do"
        return rule
    if fault.backend == "triton" and re.search(_TRITON, fault.message):
        arrays = [*fault.equation.results, *(block for _, block in fault.launch.blocks)]
        for array in arrays:
            if (better := [1 << (n - 1).bit_length() for n in array.shape]) != list(array.shape):
                return f"Triton needs sizes that are powers of 2: {array} would have to be {better}"
        return "Triton needs sizes that are powers of 2"
    return None


RULE = Rule(
    errors=(_TPU, r"Triton.*power of 2|size that is a power of 2"),
    diagnose=diagnose,
    advice=(
        "Choose such a block and adjust the grid, or pad the array and mask what lies outside it."
    ),
    order=15,
)
