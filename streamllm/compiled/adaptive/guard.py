"""Keeps absurd rows out of the model, until they persist and so prove to be real."""

import numpy as np

from streamllm.compiled.adaptive.scale import Scale
from streamllm.compiled.protocol import Floats
from streamllm.compiled.runtime import routine
from streamllm.compiled.runtime.views import flat

WILD = 5.0  # a value is wild if it lies so many times the range seen outside that range
PATIENCE = 10  # the tenth wild value in a row is learned
OPENING = 16  # rows that are learned unchecked, as there is no range yet, and judged afterwards
ABSURD = 100.0  # as WILD, for the range of so few rows


@routine
def holds_back(scale: Scale, values: Floats, strikes: np.ndarray) -> bool:
    """Whether a value is wild and has not persisted yet. `strikes` counts for each signal.

    A signal that has never varied keeps its strikes, so that rare pulses are learned in the end.
    """
    hold = False
    for j in range(len(values)):
        low, high = flat(scale.low)[j], flat(scale.high)[j]
        if max(low - values[j], values[j] - high) > WILD * (high - low):
            strikes[j] += 1
            hold |= strikes[j] < PATIENCE
        elif high > low:
            strikes[j] = 0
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
