"""Changes of the plant, such as a payload: noticing one, and what old samples are worth after it.

A regime is the time between two changes.
"""

import math

import numpy as np

from streamllm.compiled.adaptive.arithmetic import SHORT, TINY, flush, follow
from streamllm.compiled.adaptive.features import CONSTANT
from streamllm.compiled.protocol import Blocks
from streamllm.compiled.runtime import State, inline, routine, stack_lanes
from streamllm.compiled.runtime.blocks import lane_zeros
from streamllm.compiled.runtime.lanes import Lanes, broadcast, maximum, total
from streamllm.compiled.runtime.views import flat
from streamllm.compiled.vectors import dot

SETTLING = 1000  # The map takes about this many samples to learn a change, or unknown ground.
ALARM = 17.0  # With one output, a change shows as a conflict of this many times the usual.
LEAST_CONFLICT = 0.0045  # This is added to the usual conflict.
NEW, STORED = 0, 1

N_REGIMES = 4  # This many past regimes are told apart. Older samples count to the oldest.
CORRECTION_PRIOR = 0.06  # S has this share of W's prior: a change is mostly an offset or a gain.
CORRECTION_DECAY = 0.005  # A step shrinks a correction by this share, so false alarms fade.


class ConflictTest(State):
    """After a change, new samples keep pulling the map one way and stored ones pull it back.

    Each side's pull is its mean of e (1, f): the gradient by an offset and a gain on the output f.
    """

    gradient: Blocks  # (NEW and STORED, offset and gain, output blocks)
    usual: Blocks  # the mean conflict
    quiet: int  # the samples that must yet pass before a change is sought

    def __init__(self, n_blocks: int) -> None:
        super().__init__(gradient=lane_zeros(2, 2, n_blocks), usual=lane_zeros(n_blocks), quiet=0)

    @inline
    def note(self, side: int, b: int, error: Lanes, f: Lanes) -> None:
        """Take an error in usual ones, where the output is f spreads from the labels' mean."""
        mean = self.gradient[side]
        mean[0, b] = follow(mean[0, b], error, SHORT)
        mean[1, b] = follow(mean[1, b], error * f, SHORT)

    @inline
    def finds_change(self, n_outputs: int, rate: float, is_known: bool) -> bool:
        """Call it once a sample. Unknown ground makes a conflict too, which is no change."""
        new, stored, size = self.gradient[NEW], self.gradient[STORED], broadcast(0.0)
        for b in range(len(self.usual)):
            conflict = maximum(-(new[0, b] * stored[0, b] + new[1, b] * stored[1, b]), 0.0)
            size += conflict / (self.usual[b] + LEAST_CONFLICT)
            self.usual[b] = follow(self.usual[b], conflict, rate)
        found = is_known and self.quiet == 0 and total(size) > ALARM * math.sqrt(n_outputs)
        self.quiet = SETTLING if found or not is_known else max(self.quiet - 1, 0)
        return found


class Regimes(State):
    """The labels of each past regime get a correction S phi + G f, learned from their errors.

    So what was known about a region carries over, with the change added. f is the coarse layer's
    own output, since a payload mostly adds more of the torque that is there.
    """

    weight: Blocks  # S: (regimes, outputs, feature blocks), the latest regime first
    gain: Blocks  # G: (regimes, output blocks)
    end: np.ndarray  # (regimes,): the time of the change that ended each
    n_changes: int

    def __init__(self, n_outputs: int, n_output_blocks: int, n_feature_blocks: int) -> None:
        super().__init__(
            weight=lane_zeros(N_REGIMES, n_outputs, n_feature_blocks),
            gain=lane_zeros(N_REGIMES, n_output_blocks),
            end=np.zeros(N_REGIMES, np.int64),
            n_changes=0,
        )

    @routine
    def close(self, time: int) -> None:
        """The present becomes the latest past regime, with no correction yet."""
        for values in (flat(self.weight), flat(self.gain)):
            size = len(values) // N_REGIMES
            for i in range(len(values) - 1, -1, -1):
                values[i] = values[i - size] if i >= size else 0.0
        for regime in range(N_REGIMES - 1, 0, -1):
            self.end[regime] = self.end[regime - 1]
        self.end[0] = time
        self.n_changes += 1

    @routine
    def amend(
        self, then: int, now: int, prior: Blocks, phi: Blocks, f: Blocks, error: Blocks
    ) -> float:
        """Correct the error on an old sample, and improve the correction by normalised LMS.

        Returns the weight of such a sample, which is 0 until the change begins to be learned.
        """
        regime, step = 0, stack_lanes(len(prior))
        while regime + 1 < N_REGIMES and then < self.end[regime + 1]:
            regime += 1
        for b in range(len(step)):
            step[b] = CORRECTION_PRIOR * prior[b] * phi[b]
        flat(step)[CONSTANT] = 1.0
        settled = (now - self.end[0]) / (now - self.end[0] + SETTLING)
        norm, kept = total(dot(step, phi)), 1.0 - (1.0 - settled) * CORRECTION_DECAY
        for k in range(self.weight.shape[1]):
            weight, gain, level = self.weight[regime, k], flat(self.gain[regime]), flat(f)[k]
            flat(error)[k] += total(dot(weight, phi)) + gain[k] * level
            size = (1.0 - settled) * flat(error)[k] / (norm + level * level)
            gain[k] = (kept * gain[k] if abs(gain[k]) > TINY else 0.0) - size * level
            for b in range(len(step)):
                weight[b] = flush(kept * weight[b] - size * step[b])
        return settled
