"""The paper's estimate alone: one step, coded on the dictionary by masked OMP."""

import numpy as np

from reknit.arrays import Floats
from reknit.dictionary import omp
from reknit.recovery.blocks import Block
from reknit.recovery.fitting import sparsity
from reknit.recovery.layout import Records


def use_dictionary_alone(sensors: Records, blocks: list[Block], column: Floats, out: Floats) -> None:
    """Replace the estimates in `out` (fault, estimate, low, high), and widen the intervals to hold them."""
    for block in blocks:
        members = block.members
        center, spread = sensors["center"][members], sensors["spread"][members]
        signal = (np.where(out[0, members] == 0, column[members], np.nan) - center) / spread
        rebuilt = omp(signal[None], block.dictionary, sparsity(len(members)))[0] @ block.dictionary
        floor = np.maximum(sensors["valid_low"][members], np.where(sensors["never_negative"][members], 0, -np.inf))
        out[1, members] = (center + spread * rebuilt).clip(floor, sensors["valid_high"][members])
    out[2], out[3], out[4] = np.minimum(out[2], out[1]), np.maximum(out[3], out[1]), out[1]
