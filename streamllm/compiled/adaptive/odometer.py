"""How far the inputs travel. This is the learner's clock, in place of time or a count of rows.

Rows that lie close together say the same thing and share their error, however many there are. So
they are averaged until the inputs have moved on, and a pause of any length is one sample.
"""

import math

from streamllm.compiled.adaptive.arithmetic import SHORT, TINY, follow
from streamllm.compiled.adaptive.scale import Scale
from streamllm.compiled.protocol import Blocks
from streamllm.compiled.runtime import State, inline
from streamllm.compiled.runtime.blocks import lane_zeros
from streamllm.compiled.runtime.lanes import any_lane, broadcast, greatest, maximum, total, where
from streamllm.compiled.vectors import clip

STRIDE = 0.005  # Rows are averaged until an input has travelled this share of its range.
SEASONED = 52.0  # The stride starts near 0, and is half that after this many ranges of travel.
INDEPENDENT = 0.1  # Rows this far apart are independent, so none counts for more travel.
DEAD_BAND = 3.0  # Noise is no travel: an input must move by this many times its jitter.
WHITE = 0.08  # A signal is white if its jitter is above this share of its range, else smooth.


class Odometer(State):
    last: Blocks  # the last row
    step: Blocks  # its difference from the one before
    bend: Blocks  # its second difference
    jitter: Blocks  # the mean size of the second differences
    anchor: Blocks  # the inputs, followed with backlash
    floor: float  # the least travel of a row, which is above 0 if rows come in random order

    def __init__(self, n_input_blocks: int, n_blocks: int) -> None:
        rows = dict.fromkeys(("last", "step", "bend", "jitter"), lane_zeros(n_blocks))
        super().__init__(**rows, anchor=lane_zeros(n_input_blocks), floor=INDEPENDENT)

    @inline
    def begin(self, row: Blocks) -> None:
        for b in range(len(row)):
            self.last[b] = row[b]
            self.step[b] = self.jitter[b] = broadcast(0.0)
        for b in range(len(self.anchor)):
            self.anchor[b] = row[b]

    @inline
    def advance(self, scale: Scale, excursion: Blocks, row: Blocks) -> float:
        """The travel since the last row: that of the fastest input, as a share of its range.

        An input that has gone out of its range by `excursion` is measured as if that were wider.
        """
        travel = broadcast(0.0)
        for b in range(len(self.anchor)):
            width = scale.width(b) + 2.0 * excursion[b]
            backlash = 0.5 * STRIDE * width + DEAD_BAND * self.jitter[b]
            anchor = row[b] + clip(self.anchor[b] - row[b], backlash)
            travel = maximum(travel, abs(anchor - self.anchor[b]) / (width + TINY))
            self.anchor[b] = anchor
        for b in range(len(row)):
            step = row[b] - self.last[b]
            self.last[b], self.step[b], self.bend[b] = row[b], step, step - self.step[b]
            self.jitter[b] = follow(self.jitter[b], abs(self.bend[b]), SHORT)
        return min(max(greatest(travel), self.floor), INDEPENDENT)

    @inline
    def classify(self, scale: Scale) -> None:
        """Find the floor. The dead band hides white inputs, which is right only for noise.

        They are noise, such as an idle joint's, if a label is smooth and an input explains that.
        """
        white, smooth, has_smooth_label = broadcast(0.0), broadcast(0.0), False
        for b in range(len(self.jitter)):
            excess = self.jitter[b] - WHITE * scale.width(b)
            if b < len(self.anchor):
                white += where(excess > 0.0, 1.0, 0.0)
                smooth += where(excess < 0.0, 1.0, 0.0)
            else:
                has_smooth_label |= any_lane(excess < 0.0)
        share = total(white) / total(white + smooth) if total(smooth) else 1.0
        self.floor = 0.0 if has_smooth_label and share < 1.0 else INDEPENDENT * share**4


class Average(State):
    """The mean of the rows since the last sample that was learned."""

    mean: Blocks
    noise: Blocks  # (label blocks,): a draw of the noise that the mean takes out of a label
    count: int
    travel: float
    is_complete: int

    def __init__(self, n_blocks: int, n_label_blocks: int) -> None:
        mean, noise = lane_zeros(n_blocks), lane_zeros(n_label_blocks)
        super().__init__(mean=mean, noise=noise, count=0, travel=0.0, is_complete=0)

    @inline
    def add(self, row: Blocks, bend: Blocks, travel: float, experience: float) -> bool:
        """Returns whether the mean is complete. A row that is a whole stride on stands alone."""
        if self.is_complete:
            self.count, self.travel = 0, 0.0
        stride = STRIDE * (experience + INDEPENDENT) / (experience + SEASONED)
        self.count = 1 if travel >= stride else self.count + 1
        self.travel = min(self.travel + travel, INDEPENDENT)
        share = 1.0 / self.count
        for b in range(len(row)):
            self.mean[b] = row[b] if self.count == 1 else follow(self.mean[b], row[b], share)
        for b in range(len(self.noise)):  # A second difference has 6 times the noise's variance.
            self.noise[b] = bend[b] * math.sqrt((1.0 - share) / 6.0)
        self.is_complete = self.travel >= stride
        return bool(self.is_complete)
