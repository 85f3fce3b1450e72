"""Keeps a sensor's faults out of the model.

A signal that leaps out of its range by more than that range is on an excursion. Rows are held back
until it returns. It is taken as real once it has stayed out too long, or come back too often, for
a fault.
"""

from streamllm.compiled.adaptive.scale import Scale
from streamllm.compiled.protocol import Blocks
from streamllm.compiled.runtime import State, inline, routine
from streamllm.compiled.runtime.blocks import lane_zeros
from streamllm.compiled.runtime.lanes import any_lane, broadcast, maximum, where

ABSURD = 30.0  # A value that is this many times out of proportion is no measurement.
PATIENCE = 5.0  # This much evidence makes it real: 1 for its start, and 1 for a range of travel.
LEAK = 0.05  # This much of the evidence is forgotten for each range of ordinary travel.
RECOVERY = 256  # A filter's tail follows a fault. It is held as long again, up to this many rows.
OPENING = 16  # These first rows have no range to be judged by, so they are judged together.
YOUTH = 4096  # A model with fewer rows starts again if one excursion outlasts them all.


class Guard(State):
    opening: Blocks  # the first rows
    excursion: Blocks  # how far each signal has gone out of its range, or 0 if it is back
    evidence: Blocks  # that its excursions are real
    hold: int  # the rows held in a run, which is counted down again after the excursion

    def __init__(self, n_blocks: int) -> None:
        rows = dict.fromkeys(("excursion", "evidence"), lane_zeros(n_blocks))
        super().__init__(opening=lane_zeros(OPENING, n_blocks), **rows, hold=0)

    @inline
    def holds(self, scale: Scale, row: Blocks, travel: float) -> bool:
        """Whether to hold this row back."""
        is_out = is_doubted = False
        for b in range(len(row)):
            outside, start = scale.outside(b, row[b]), where(self.excursion[b] > 0.0, 0.0, 1.0)
            out = outside > start * scale.width(b)
            self.excursion[b] = where(out, maximum(self.excursion[b], outside), 0.0)
            gained = where(out, start + travel, -LEAK * travel)
            self.evidence[b] = maximum(self.evidence[b] + gained, 0.0)
            if any_lane(out):
                is_out = True
                is_doubted |= any_lane(where(out, self.evidence[b], PATIENCE) < PATIENCE)
        if is_out:
            self.hold = self.hold + 1 if is_doubted else 0
        else:
            self.hold = max(min(self.hold, RECOVERY) - 1, 0)
        return self.hold > 0

    @inline
    def is_out(self, n_blocks: int) -> bool:
        """Whether a signal in the first blocks is on an excursion."""
        result = False
        for b in range(n_blocks):
            result |= any_lane(self.excursion[b] > 0.0)
        return result

    @inline
    def gives_way(self) -> bool:
        """Whether a row that is not held is on an excursion. That ends it, and its evidence."""
        is_out = self.is_out(len(self.excursion))
        for b in range(len(self.excursion)):
            self.evidence[b] = where(self.excursion[b] > 0.0, 0.0, self.evidence[b])
            self.excursion[b] = broadcast(0.0)
        return is_out

    @inline
    def doubts_start(self, scale: Scale, n_learned: int, n_held: int) -> bool:
        """Whether the rows learned so far were the fault. An opening is doubted three times."""
        if n_learned == OPENING and n_held < 3 * OPENING and self.opened_badly(scale):
            return True
        return n_learned < min(self.hold, YOUTH)

    @routine
    def opened_badly(self, scale: Scale) -> bool:
        """Whether most steps of some signal are absurdly small beside its range."""
        for b in range(len(self.excursion)):
            n_small = broadcast(0.0)
            for t in range(1, OPENING):
                step = abs(self.opening[t, b] - self.opening[t - 1, b])
                # A flag going from 0 to 1 is no fault, so standing still counts as a small step.
                n_small += where(ABSURD * where(step > 0.0, step, 0.25) < scale.width(b), 1.0, 0.0)
            if any_lane(n_small > OPENING / 2):
                return True
        return False


@inline
def is_absurd(scale: Scale, row: Blocks) -> bool:
    """Whether some signal that has a range lies absurdly far outside it."""
    absurd = False
    for b in range(len(row)):
        outside = where(scale.width(b) > 0.0, scale.outside(b, row[b]), 0.0)
        absurd |= any_lane(outside > ABSURD * scale.width(b))
    return absurd
