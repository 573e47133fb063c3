"""The paper's estimate alone: one step, coded on the dictionary by masked OMP."""

import numpy as np

from reknit.arrays import Floats
from reknit.dictionary import omp
from reknit.recovery.coding import LEVEL, Coder

SPARSITY = 6


def use_dictionary_alone(coders: list[Coder], believed: Floats, numbers: Floats) -> None:
    """Replace `denoised`, and `expected` where nothing is believed, in `numbers` (expected, denoised, low, high)."""
    for block in (coder.block for coder in coders):
        members, scale = block.members, block.scales[LEVEL]
        signal, sparsity = (believed[members] - block.centre) / scale, max(1, min(SPARSITY, len(members) // 3))
        rebuilt = block.centre + scale * (omp(signal[None], block.dictionary, sparsity)[0] @ block.dictionary)
        numbers[:2, members] = np.where(signal == signal, numbers[0, members], rebuilt), rebuilt
    numbers[2], numbers[3] = np.minimum(numbers[2], numbers[0]), np.maximum(numbers[3], numbers[0])
