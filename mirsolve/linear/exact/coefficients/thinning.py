"""A pack of only those bags that prove most in a box. Leaving bags out lowers the loss, so it is valid in every box.

Far from the optimum, most bags have a row that could fit, and add nothing to the bound.
"""

from mirsolve.base.arrays import Floats
from mirsolve.base.jit import inner
from mirsolve.base.simd import LANES
from mirsolve.linear.exact.coefficients.candidates import BLOCK_END, POOL_END, CandidateBlocks, clear_block

# Planes of wild rows count as no lower than this.
LOWEST = -3.0
# In mean deviations of the planes' heights.
LEAD = 0.5


@inner
def thin_out(packs: CandidateBlocks, planes: Floats, thinned: CandidateBlocks) -> None:
    """Fill `thinned` from the first pack, with the bags whose planes are well above the mean, or above 0."""
    axes, blocks, stride = len(packs.axes), packs.levels[1, BLOCK_END], packs.entries * LANES
    mean = deviation = 0.0
    for sweep in range(2):
        for block in range(blocks):
            for lane in range(LANES):
                height = max(planes[(block * (axes + 3) + axes) * LANES + lane], LOWEST)
                mean += height / (blocks * LANES) if sweep == 0 else 0.0
                deviation += abs(height - mean) / (blocks * LANES) if sweep == 1 else 0.0

    source, target, filled, made, count = 0, 0, LANES, 0, 0
    for block in range(blocks):
        for lane in range(LANES):
            if not planes[(block * (axes + 3) + axes) * LANES + lane] > min(mean + LEAD * deviation, 0.0):
                continue
            if filled == LANES:  # The largest bags come first, so the others fit in this one's block.
                target, filled, count = target + count * stride, 0, packs.slot_counts[block]
                thinned.slot_counts[made] = count
                made += 1
                clear_block(thinned, target, count)
            for at in range(0, packs.slot_counts[block] * stride, LANES):
                thinned.pool[target + at + filled] = packs.pool[source + at + lane]
            filled += 1
        source += packs.slot_counts[block] * stride
    thinned.levels[1, POOL_END], thinned.levels[1, BLOCK_END] = target + count * stride, made
