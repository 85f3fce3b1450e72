"""What stored samples are still worth after the plant has changed.

They are not thrown away. The labels of each past era get a smooth correction S phi, which is
learned from their errors. So what was known about a region carries over, with the change added,
and a false alarm costs little: its S stays near 0.
"""

import numpy as np

from streamllm.compiled.adaptive.arithmetic import flush
from streamllm.compiled.adaptive.gates import RIDGE_BLOCKS
from streamllm.compiled.adaptive.kalman import Kalman
from streamllm.compiled.protocol import Blocks
from streamllm.compiled.runtime import State, inline, routine, stack_lanes
from streamllm.compiled.runtime.blocks import lane_zeros
from streamllm.compiled.runtime.lanes import total
from streamllm.compiled.runtime.views import flat
from streamllm.compiled.vectors import dot

N_ERAS = 4  # past ones. Still older samples count to the oldest.
ERA_STEP = 0.1  # the share of an error that a step of S removes
ERA_LEAK = 0.003  # the pull of S towards 0
ERA_RIDGES = 0.2  # the ridges' prior in S, as a share of theirs in W: a change is mostly linear
ERA_SETTLES = 3000.0  # samples after a change, by when S moves at half its speed


class Eras(State):
    correction: Blocks  # S: (eras, outputs, feature blocks), the latest era first
    end: np.ndarray  # (eras,): the time of the change that ended each
    n_changes: int

    def __init__(self, kalman: Kalman) -> None:
        correction = lane_zeros(N_ERAS, *kalman.weight.shape[:2])
        super().__init__(correction=correction, end=np.zeros(N_ERAS, np.int64), n_changes=0)

    @routine
    def close(self, time: int) -> None:
        """The present becomes the latest past era."""
        values, size = flat(self.correction), flat(self.correction[0]).size
        for i in range(len(values) - 1, -1, -1):
            values[i] = values[i - size] if i >= size else 0.0
        for era in range(N_ERAS - 1, 0, -1):
            self.end[era] = self.end[era - 1]
        self.end[0] = time
        self.n_changes += 1

    @inline
    def changed(self) -> int:
        """The time of the last change, or 0."""
        return self.end[0]

    @routine
    def amend(self, then: int, now: int, prior: Blocks, phi: Blocks, error: Blocks) -> None:
        """error += S phi for a sample from the time `then`, and a normalised step on that S."""
        era, step = 0, stack_lanes(len(prior))
        while era + 1 < N_ERAS and then < self.end[era + 1]:
            era += 1
        pace = 1.0 / (1.0 + ((now - self.changed()) / ERA_SETTLES) ** 2)
        for b in range(len(step)):
            step[b] = prior[b] * phi[b] * (ERA_RIDGES if b < RIDGE_BLOCKS else 1.0)
        size, kept = pace * ERA_STEP / total(dot(step, phi)), 1.0 - pace * ERA_LEAK
        for k in range(self.correction.shape[1]):
            row = self.correction[era, k]
            flat(error)[k] += total(dot(row, phi))
            for b in range(len(step)):
                row[b] = flush(kept * row[b] - step[b] * (size * flat(error)[k]))
