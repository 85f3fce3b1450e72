"""Keeps absurd rows out of the model, until they persist and so prove to be real."""

import numpy as np

from streamllm.compiled.adaptive.scale import Scale
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import inline, routine
from streamllm.compiled.runtime.lanes import any_lane, maximum, where

WILD = 5.0  # a value is wild if it lies so many times the range seen outside that range
PATIENCE = 10  # the tenth wild value in a row is learned
OPENING = 16  # rows that are learned unchecked, as there is no range yet, and judged afterwards
ABSURD = 100.0  # as WILD, for the range of so few rows


@inline
def holds_back(scale: Scale, values: Blocks) -> bool:
    """Whether some value is wild and has not persisted yet.

    A signal that has never varied keeps its strikes, so that rare pulses are learned in the end.
    """
    hold = False
    for b in range(len(values)):
        low, high = scale.low[b], scale.high[b]
        wild = maximum(low - values[b], values[b] - high) > WILD * (high - low)
        strikes = where(wild, scale.strikes[b] + 1.0, where(high > low, 0.0, scale.strikes[b]))
        scale.strikes[b] = strikes
        hold |= any_lane(where(wild, strikes, PATIENCE) < PATIENCE)
    return hold


@routine
def has_stray(rows: Floats) -> bool:
    """Whether, in some column, one row lies absurdly far from all the others."""
    for j in range(rows.shape[1]):
        lowest = low = np.inf
        highest = high = -np.inf
        for t in range(len(rows)):
            low, lowest = min(low, max(lowest, rows[t, j])), min(lowest, rows[t, j])
            high, highest = max(high, min(highest, rows[t, j])), max(highest, rows[t, j])
        if max(low - lowest, highest - high) > ABSURD * (high - low) > 0.0:
            return True
    return False
