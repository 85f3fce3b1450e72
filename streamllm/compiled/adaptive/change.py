"""Telling a change of the plant, such as a payload, from noise and from new ground.

The weights follow the newest samples within a few steps, which hides a change from the error
itself. Two tests see through that.
"""

from streamllm.compiled.adaptive.arithmetic import TINY, flush, surprise
from streamllm.compiled.adaptive.kalman import Kalman
from streamllm.compiled.adaptive.scale import Scale
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, inline, routine, stack_lanes
from streamllm.compiled.runtime.blocks import blocks_for, lane_zeros
from streamllm.compiled.runtime.lanes import broadcast, maximum, minimum, sqrt, total
from streamllm.compiled.runtime.views import flat
from streamllm.compiled.vectors import clear, clip, dot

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

TUG_RATE = 0.01  # of the mean errors
USUAL_RATE = 5e-4  # of the usual strain between them,
SLACK = 2.5e-4  # to which this share of a label's squared spread is added
TORN = 1.5  # as JUMP,
TORN_FLUKE = 14.0  # FLUKE
TORN_CAP = 30.0  # and CAP, for the strain
NEW, STORED = 0, 1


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
            usual = misfit[b] + TRIFLE * labels.spread[b] * labels.spread[b]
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


class Tug(State):
    """Through noise: new samples keep pulling the weights one way, and stored ones pull back.

    Each side's pull is its mean of e (1, f), the gradient by an offset and a gain on the output f.
    The strain of an output is minus the product of the two pulls.
    """

    pull: Blocks  # (NEW and STORED, offset and gain, output blocks)
    usual: Blocks  # the mean strain

    def __init__(self, n_outputs: int) -> None:
        n_blocks = blocks_for(n_outputs)
        super().__init__(pull=lane_zeros(2, 2, n_blocks), usual=lane_zeros(n_blocks))

    @inline
    def feel(self, side: int, f: Blocks, error: Blocks, misfit: Blocks) -> None:
        """Take a sample of one side. f is in spreads from the labels' mean."""
        offset, gain = self.pull[side, 0], self.pull[side, 1]
        for b in range(len(error)):
            e = clip(error[b], 2.0 * sqrt(misfit[b]))  # so that only what lasts can add up
            offset[b] = flush(offset[b] + TUG_RATE * (e - offset[b]))
            gain[b] = flush(gain[b] + TUG_RATE * (e * f[b] - gain[b]))

    @inline
    def is_torn(self, labels: Scale, n_outputs: int, time: int) -> bool:
        """Whether the strain is far above the usual. Call it once for each step."""
        new, stored, size = self.pull[NEW], self.pull[STORED], broadcast(0.0)
        rate = max(USUAL_RATE, 2.0 / time)
        for b in range(len(self.usual)):
            strain = maximum(-(new[0, b] * stored[0, b] + new[1, b] * stored[1, b]), 0.0)
            slack = SLACK * labels.spread[b] * labels.spread[b] + TINY**2
            size += minimum(strain / (self.usual[b] + slack), TORN_CAP)
            self.usual[b] = maximum(self.usual[b] + rate * (strain - self.usual[b]), TINY**2)
        return total(size) > TORN * n_outputs + TORN_FLUKE

    @inline
    def let_go(self) -> None:
        for side in range(2):
            clear(self.pull[side, 0])
            clear(self.pull[side, 1])
