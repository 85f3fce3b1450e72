"""Telling a change of the plant, such as a payload, from noise and from new ground.

The weights follow the newest samples within a few steps, which hides a change from the error
itself. Two tests see through that.
"""

import math

import numpy as np

from streamllm.compiled.adaptive.arithmetic import TINY, flush, surprise
from streamllm.compiled.adaptive.kalman import Kalman
from streamllm.compiled.adaptive.scale import Scale
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, inline, routine, stack_lanes
from streamllm.compiled.runtime.blocks import blocks_for, lane_zeros
from streamllm.compiled.runtime.lanes import Lanes, broadcast, maximum, minimum, total
from streamllm.compiled.runtime.views import flat
from streamllm.compiled.vectors import clear, dot

TRIFLE = 0.003  # of a label's squared spread: a smaller difference is not worth calling a change
CAP = 45.0  # on one output's squared error, in usual ones, so that one of many cannot decide

# A leap is a sum of such squares above JUMP for each output, plus FLUKE: few agree by chance.
JUMP = 9.0
FLUKE = 20.0
SUDDEN = 0.6  # the share of it that must be new, and no part of the error's trend
ONSET = 10  # samples over which it may go on building up
TRIAL = 30  # and for which it has to last,
STRAY = 0.25  # with a squared deviation of at most this share,
SMOOTH = 1.8  # while the weights' uncertainty about the input never leaps by this factor
MATERIAL = 5.0  # as JUMP, but against the misfit, at the end of the trial

CONFLICT = 4.0  # a squared difference above so many usual ones counts as evidence
EVIDENCE = 5.0  # each witness gives at most 1
N_WITNESSES = 8  # others have to be heard before one counts again
N_FIRST_TESTS = 30  # which only find out what is usual


@inline
def with_trifle(mean_square: Lanes, spread: Lanes) -> Lanes:
    return mean_square + TRIFLE * spread * spread


class Jump(State):
    """On any path: the error leaps while the input moves as usual, and the leap then lasts."""

    before: Blocks  # the coarse weights from before the leap
    leap: Blocks  # their error since
    trend: Blocks  # the running mean of the error
    variance: float  # and of phi^T P phi
    age: int  # of the trial; 0 while there is none, and below 0 just after the input leapt

    def __init__(self, kalman: Kalman) -> None:
        zeros = lane_zeros(blocks_for(len(kalman.weight)))
        super().__init__(before=kalman.weight, leap=zeros, trend=zeros, variance=0.0, age=0)

    @inline
    def is_on_trial(self) -> bool:
        return self.age > 0

    @inline
    def is_leap(self, error: Blocks, scatter: Blocks) -> bool:
        return surprise(error, scatter, CAP) > JUMP * len(self.before) + FLUKE

    @routine
    def starts(self, kalman: Kalman, error: Blocks, scatter: Blocks) -> bool:
        """Whether a leap is sudden. Keeps what its trial will need."""
        news = stack_lanes(len(error))
        for b in range(len(error)):
            self.leap[b], news[b] = error[b], error[b] - self.trend[b]
        for k in range(len(self.before)):
            for b in range(kalman.n_blocks()):
                self.before[k, b] = kalman.weight[k, b]
        return surprise(news, scatter, 1e100) > SUDDEN * surprise(error, scatter, 1e100)

    @routine
    def lasts(self, phi: Blocks, y: Floats, scatter: Blocks) -> bool:
        """Whether the weights from before still miss this sample by the same leap."""
        stray, rate = stack_lanes(len(self.leap)), 0.3 if self.age < ONSET else 0.03
        clear(stray)
        for k in range(len(y)):
            flat(stray)[k] = y[k] - total(dot(self.before[k], phi)) - flat(self.leap)[k]
        for b in range(len(stray)):
            self.leap[b] += rate * stray[b]
        steady = surprise(stray, scatter, 1e100) <= STRAY * surprise(self.leap, scatter, 1e100)
        return self.is_leap(self.leap, scatter) and (steady or self.age < ONSET)

    @inline
    def is_material(self, misfit: Blocks, labels: Scale) -> bool:
        size = broadcast(0.0)
        for b in range(len(misfit)):
            usual = with_trifle(misfit[b], labels.spread[b])
            size += minimum(self.leap[b] * self.leap[b] / usual, CAP)
        return total(size) > MATERIAL * len(self.before)

    @inline
    def has_passed(
        self,
        kalman: Kalman,
        phi: Blocks,
        y: Floats,
        error: Blocks,
        scatter: Blocks,
        variance: float,
    ) -> bool:
        """Take one sample. Returns whether a leap has just lasted its whole trial."""
        if variance > SMOOTH * self.variance:
            self.age = -ONSET
        elif self.age == 0:
            self.age = self.is_leap(error, scatter) and self.starts(kalman, error, scatter)
        else:
            self.age = self.age + 1 if self.age < 0 or self.lasts(phi, y, scatter) else 0
        self.variance += 0.2 * (variance - self.variance)
        for b in range(len(error)):
            self.trend[b] = flush(self.trend[b] + 0.03 * (error[b] - self.trend[b]))
        passed = self.age > TRIAL
        self.age = 0 if passed else self.age
        return passed


class Conflict(State):
    """On known ground: no model fits both the new sample and an old one from the same place."""

    usual: Blocks  # the mean square of the difference between their errors
    heard: np.ndarray  # the slots of the last witnesses
    evidence: float  # a cumulative sum, which falls back to 0 while they agree
    n_tests: int

    def __init__(self, n_outputs: int) -> None:
        super().__init__(
            usual=lane_zeros(blocks_for(n_outputs)) + TINY**2,
            heard=np.zeros(N_WITNESSES, np.int64),
            evidence=0.0,
            n_tests=0,
        )

    @inline
    def has_heard(self, slot: int) -> bool:
        heard = False
        for i in range(N_WITNESSES):
            heard |= self.heard[i] == slot
        return heard

    @routine
    def hear(self, slot: int, old: Blocks, new: Blocks, labels: Scale, n_outputs: int) -> bool:
        """Compare the errors on a stored and on the new sample. Returns whether that settles it."""
        self.n_tests += 1
        self.heard[self.n_tests % N_WITNESSES] = slot
        rate, informed = max(1.0 / self.n_tests, 0.005), self.n_tests > N_FIRST_TESTS
        size = broadcast(0.0)
        for b in range(len(new)):
            square = (new[b] - old[b]) * (new[b] - old[b])
            expected = with_trifle(self.usual[b], labels.spread[b])
            size += minimum(square / expected, 100.0)
            square = minimum(square, 9.0 * expected) if informed else square
            self.usual[b] = maximum(self.usual[b] + rate * (square - self.usual[b]), TINY**2)
        if informed:
            support = math.log(total(size) / (CONFLICT * n_outputs) + 0.1)
            self.evidence = max(self.evidence + min(support, 1.0), 0.0)
        return self.evidence > EVIDENCE
