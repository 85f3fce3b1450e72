"""Telling a change of the plant, such as a payload, from noise and from new ground.

The weights follow the newest samples within a few dozen steps, which hides a change from the error
itself. Two tests see through that.
"""

import math

import numpy as np

from streamllm.compiled.adaptive.kalman import Kalman
from streamllm.compiled.adaptive.scale import TINY, Scale
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, routine
from streamllm.compiled.runtime.lanes import total
from streamllm.compiled.runtime.views import flat
from streamllm.compiled.vectors import dot

JUMP = 10.0  # the mean squared error, in usual ones, that starts a trial
JUMP_CAP = 25.0
TRIAL = 40.0  # samples for which the jump has to last
SMOOTH = 2.0
CONFLICT = 6.0  # the squared discrepancy, in usual ones, that counts as evidence
EVIDENCE = 16.0
TRIFLE = 0.002  # of a label's variance: less of a discrepancy is no reason to forget
SETTLED = 200.0


class Jump(State):
    """On any path: the error leaps while the input moves as usual, and the leap then lasts."""

    before: Blocks  # the coarse weights from before the leap
    leap: Floats  # (outputs,): their error since
    variance: float  # of the last prediction
    age: int  # of the trial; 0 while there is none

    def __init__(self, kalman: Kalman) -> None:
        leap = np.zeros(len(kalman.weight))
        super().__init__(before=kalman.weight, leap=leap, variance=0.0, age=0)

    @routine
    def test(
        self, kalman: Kalman, phi: Blocks, y: Floats, error: Floats, usual: Floats, variance: float
    ) -> bool:
        """`usual` is the error's mean square."""
        smooth = variance < SMOOTH * self.variance
        self.variance += 0.0 if self.age else 0.02 * (variance - self.variance)
        size = stray = 0.0
        for k in range(len(y)):
            if self.age:
                now = y[k] - total(dot(self.before[k], phi))
                stray += min((now - self.leap[k]) ** 2 / usual[k], JUMP_CAP)
                self.leap[k] += 0.2 * (now - self.leap[k])
            else:
                self.leap[k] = error[k]
            size += min(self.leap[k] ** 2 / usual[k], JUMP_CAP)
        if size < JUMP * len(y) or stray > size or not smooth:
            self.age = 0
            return False
        if not self.age:
            for k in range(len(y)):
                for b in range(self.before.shape[1]):
                    self.before[k, b] = kalman.weight[k, b]
        self.age = self.age + 1 if self.age < TRIAL else 0
        return not self.age


class Conflict(State):
    """On known ground: no model fits both the new sample and an old one from the same place."""

    usual: Floats  # (outputs,): the mean square of the difference between their errors
    evidence: float  # a cumulative sum, which falls back to 0 while they agree
    n_tests: int

    def __init__(self, n_outputs: int) -> None:
        super().__init__(usual=np.zeros(n_outputs), evidence=0.0, n_tests=0)

    @routine
    def test(self, labels: Scale, new_error: Floats, old_error: Floats) -> bool:
        self.n_tests += 1
        rate, size = max(1.0 / self.n_tests, 0.002), 0.0
        for k in range(len(new_error)):
            square = (new_error[k] - old_error[k]) ** 2
            expected = self.usual[k] + TRIFLE * flat(labels.spread)[k] ** 2 + TINY**2
            size += min(square / expected, 100.0)
            if self.n_tests > 30:
                square = min(square, 9.0 * expected)
            self.usual[k] += rate * (square + TINY**2 - self.usual[k])
        if self.n_tests > 30:
            support = math.log(size / (CONFLICT * len(new_error)) + 0.1)
            self.evidence = max(self.evidence + min(support, 1.0), 0.0)
        return self.evidence > EVIDENCE
