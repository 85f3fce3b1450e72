"""Keeps absurd rows out of the model, until they persist and so prove to be real."""

from streamllm.compiled.adaptive.scale import Scale
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import inline, routine, stack
from streamllm.compiled.runtime.lanes import any_lane, maximum, where

WILD = 5.0  # a value is wild if it lies so many times the range seen outside that range,
ABSURD = 1000.0  # and absurd if so many
PATIENCE = 10  # the tenth wild value in a row is learned,
ABSURD_PATIENCE = 100  # or the hundredth if it is absurd, since the scale never shrinks again
OPENING = 16  # rows that are learned unchecked, as there is no range yet, and judged afterwards
N_STRAYS = 3
# Among those, the others' range is about half the true one. A label is given more room, since
# labels often have long tails, and one that stretches its scale does less harm than an input.
STRAY_INPUT = 2.0 * WILD
STRAY_LABEL = 20.0 * WILD


@inline
def holds_back(scale: Scale, values: Blocks) -> bool:
    """Whether some value is wild and has not persisted yet.

    A signal that has never varied keeps its strikes, so that rare pulses are learned in the end,
    and has only its own size to tell what is absurd.
    """
    hold = False
    for b in range(len(values)):
        extent = scale.high[b] - scale.low[b]
        outside = maximum(scale.low[b] - values[b], values[b] - scale.high[b])
        wild, strikes = outside > WILD * extent, scale.strikes[b]
        scale.strikes[b] = where(wild, strikes + 1.0, where(extent > 0.0, 0.0, strikes))
        absurd = outside > ABSURD * where(extent > 0.0, extent, 1.0 + abs(scale.low[b]))
        patience = where(wild, where(absurd, ABSURD_PATIENCE, PATIENCE), 0.0)
        hold |= any_lane(scale.strikes[b] < patience)
    return hold


@routine
def has_stray(rows: Floats, limit: float) -> bool:
    """Whether, in some column, up to N_STRAYS rows lie `limit` times the others' range away."""
    column = stack(len(rows))
    for j in range(rows.shape[1]):
        for t in range(len(rows)):  # sort by insertion
            place = t
            while place > 0 and column[place - 1] > rows[t, j]:
                column[place] = column[place - 1]
                place -= 1
            column[place] = rows[t, j]
        low, high = column[N_STRAYS], column[-1 - N_STRAYS]
        # Where the others are all equal, a switch going from 0 to 1 must not count.
        extent = high - low if high > low else 1.0 + abs(low)
        if max(low - column[0], column[-1] - high) > limit * extent:
            return True
    return False
