"""What stored samples are still worth after the plant has changed.

They are not thrown away. The labels of each past era get a correction, S phi + G f, which is
learned from their errors; f is the coarse layer's own output, since a payload mostly adds more of
the torque that is there. So what was known about a region carries over, with the change added, and
a false alarm costs little: its correction stays near 0.
"""

import numpy as np

from streamllm.compiled.adaptive.arithmetic import TINY, flush
from streamllm.compiled.adaptive.gates import CONSTANT, RIDGE_BLOCKS
from streamllm.compiled.adaptive.kalman import Kalman
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, inline, routine, stack_lanes
from streamllm.compiled.runtime.blocks import lane_zeros
from streamllm.compiled.runtime.lanes import total
from streamllm.compiled.runtime.views import flat
from streamllm.compiled.vectors import clear, dot

N_ERAS = 4  # past ones. Still older samples count to the oldest.
ERA_STEP = 0.5  # the share of an error that a step removes
ERA_LEAK = 0.005  # the pull of a correction towards 0
ERA_SETTLES = 1000.0  # samples after a change, by when both have halved
# The priors of S, as shares of those of W. The constant's and G's are 1: a change is mostly plain.
ERA_RIDGES = 0.04
ERA_LINEAR = 0.2


class Eras(State):
    weight: Blocks  # S: (eras, outputs, feature blocks), the latest era first
    gain: Floats  # G: (eras, outputs)
    end: np.ndarray  # (eras,): the time of the change that ended each
    n_changes: int

    def __init__(self, kalman: Kalman) -> None:
        super().__init__(
            weight=lane_zeros(N_ERAS, *kalman.weight.shape[:2]),
            gain=np.zeros((N_ERAS, len(kalman.weight))),
            end=np.zeros(N_ERAS, np.int64),
            n_changes=0,
        )

    @routine
    def close(self, time: int) -> None:
        """The present becomes the latest past era."""
        for era in range(N_ERAS - 1, 0, -1):
            self.end[era] = self.end[era - 1]
            for k in range(self.gain.shape[1]):
                self.gain[era, k] = self.gain[era - 1, k]
                for b in range(self.weight.shape[2]):
                    self.weight[era, k, b] = self.weight[era - 1, k, b]
        for k in range(self.gain.shape[1]):
            self.gain[0, k] = 0.0
            clear(self.weight[0, k])
        self.end[0] = time
        self.n_changes += 1

    @inline
    def changed(self) -> int:
        """The time of the last change, or 0."""
        return self.end[0]

    @routine
    def amend(
        self, then: int, now: int, prior: Blocks, phi: Blocks, f: Floats, error: Floats
    ) -> None:
        """Add its era's correction to the error on a sample from `then`, and improve that one."""
        era, step = 0, stack_lanes(len(prior))
        while era + 1 < N_ERAS and then < self.end[era + 1]:
            era += 1
        for b in range(len(step)):
            step[b] = prior[b] * phi[b] * (ERA_RIDGES if b < RIDGE_BLOCKS else ERA_LINEAR)
        flat(step)[CONSTANT] = 1.0
        pace = 1.0 / (1.0 + ((now - self.changed()) / ERA_SETTLES) ** 2)
        norm, kept = total(dot(step, phi)), 1.0 - pace * ERA_LEAK
        for k in range(self.gain.shape[1]):
            weight, gain = self.weight[era, k], self.gain[era, k]
            error[k] += total(dot(weight, phi)) + gain * f[k]
            size = pace * ERA_STEP * error[k] / (norm + f[k] ** 2)
            self.gain[era, k] = (kept * gain if abs(gain) > TINY else 0.0) - size * f[k]
            for b in range(len(step)):
                weight[b] = flush(kept * weight[b] - size * step[b])
