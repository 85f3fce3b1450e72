"""The whole of `AdaptiveLLM`: f(x) = coarse(x) + fine(x), kept within bounds."""

import numpy as np

from streamllm.compiled.adaptive import learning, uncertainty
from streamllm.compiled.adaptive.arithmetic import TINY, pad
from streamllm.compiled.adaptive.change import Jump, Tug
from streamllm.compiled.adaptive.eras import Eras
from streamllm.compiled.adaptive.fine import N_ACTIVE, Fine
from streamllm.compiled.adaptive.gates import Gates
from streamllm.compiled.adaptive.jacobian import add_fine_slopes, coarse_slopes
from streamllm.compiled.adaptive.kalman import Kalman
from streamllm.compiled.adaptive.memory import Memory
from streamllm.compiled.adaptive.scale import Scale
from streamllm.compiled.protocol import Blocks, Floats, LearnerState
from streamllm.compiled.runtime import inline, routine, stack, stack_ints, stack_lanes
from streamllm.compiled.runtime.blocks import blocks_for, lane_zeros
from streamllm.compiled.runtime.views import flat

ERROR_RATE = 5e-3  # of the running squared errors on new samples


class AdaptiveState(LearnerState):
    inputs: Scale
    labels: Scale
    gates: Gates
    kalman: Kalman
    fine: Fine
    memory: Memory
    jump: Jump
    tug: Tug
    eras: Eras
    limits: Floats  # (2, outputs)
    bend: Floats  # (inputs,): the ridges' lean on each
    misfit: Blocks  # the coarse layer's mean squared error on stored samples
    scatter: Blocks  # and on new ones
    noise: Blocks  # the whole model's on new ones, less what its own uncertainty explains
    mass: float  # the weight of all samples in the scales
    freshness: float  # from 1 on new ground to 0 on ground that is well known
    adaptivity: float
    time: int  # samples learned
    n_held: int  # and those that the guard kept out

    def __init__(self, n_inputs: int, n_outputs: int, max_units: int, limits: Floats) -> None:
        kalman, no_error = Kalman(n_inputs, n_outputs), lane_zeros(blocks_for(n_outputs)) + TINY**2
        super().__init__(
            n_inputs=n_inputs,
            n_outputs=n_outputs,
            n_labels=n_outputs,
            inputs=Scale(n_inputs),
            labels=Scale(n_outputs),
            gates=Gates(n_inputs),
            kalman=kalman,
            fine=Fine(n_inputs, n_outputs, max_units),
            memory=Memory(n_inputs, n_outputs, max_units),
            jump=Jump(kalman),
            tug=Tug(n_outputs),
            eras=Eras(kalman),
            limits=limits,
            bend=np.full(n_inputs, TINY),
            misfit=no_error,
            scatter=no_error,
            noise=no_error,
            mass=0.0,
            freshness=1.0,
            adaptivity=0.5,
            time=0,
            n_held=0,
        )

    @inline
    def error_rate(self) -> float:
        return max(1.0 / (self.time - 1), ERROR_RATE)

    @inline
    def bounded(self, k: int, value: float) -> float:
        """Within the labels' range, widened by itself on each side, and within the limits."""
        low, high = flat(self.labels.low)[k], flat(self.labels.high)[k]
        value = min(max(value, low - (high - low)), high + (high - low))
        return min(max(value, self.limits[0, k]), self.limits[1, k])

    @inline
    def evaluate(
        self, x: Floats, phi: Blocks, parts: Floats, active: np.ndarray, nearness: Blocks, u: Blocks
    ) -> float:
        """parts = (coarse(x), fine(x)). Returns the nearest unit's d; the rest is for learning."""
        inputs, slopes = (
            stack_lanes(len(self.inputs.mean)),
            stack_lanes(self.gates.n_slope_blocks()),
        )
        pad(x, inputs)
        distance = self.fine.activate(self.inputs, x, active, nearness)
        self.gates.open(self.inputs, flat(inputs), phi, slopes)
        self.fine.blend(self.inputs, x, active, nearness, u, parts[1])
        for k in range(self.n_outputs):
            parts[0, k] = self.kalman.output(k, phi)
        return distance

    @inline
    def unbounded(self, x: Floats, out: Floats) -> None:
        phi, parts = stack_lanes(self.kalman.n_blocks() + 1), stack((2, len(out)))
        u = stack_lanes((N_ACTIVE, len(self.fine.relevance)))
        self.evaluate(x, phi, parts, stack_ints(N_ACTIVE + 1), stack_lanes(1), u)
        for k in range(len(out)):
            out[k] = parts[0, k] + parts[1, k]

    @routine
    def predict(self, x: Floats, out: Floats) -> None:
        self.unbounded(x, out)
        for k in range(len(out)):
            out[k] = self.bounded(k, out[k])

    @routine
    def step(self, x: Floats, y: Floats, out: Floats) -> None:
        phi, parts = stack_lanes(self.kalman.n_blocks() + 1), stack((2, len(out)))
        u = stack_lanes((N_ACTIVE, len(self.fine.relevance)))
        active, nearness = stack_ints(N_ACTIVE + 1), stack_lanes(1)
        distance = self.evaluate(x, phi, parts, active, nearness, u)
        for k in range(len(out)):
            out[k] = self.bounded(k, parts[0, k] + parts[1, k])
        learning.learn(self, x, y, phi, parts, active, nearness, u, distance)

    @routine
    def learn(self, x: Floats, y: Floats, flags: int) -> None:
        self.step(x, y, stack(len(y)))

    @routine
    def jacobian(self, x: Floats, out: Floats) -> None:
        f = stack(len(out))
        self.unbounded(x, f)
        coarse_slopes(self.gates, self.kalman, self.inputs, x, out)
        add_fine_slopes(self.fine, self.inputs, x, out)
        for k in range(len(out)):
            if self.bounded(k, f[k]) != f[k]:
                for j in range(len(x)):
                    out[k, j] = 0.0

    @routine
    def novelty(self, x: Floats, out: Floats) -> None:
        out[0] = uncertainty.novelty(self, x)

    @routine
    def std(self, x: Floats, out: Floats) -> None:
        uncertainty.std(self, x, out)

    @inline
    def assess(self, x: Floats, out: Floats) -> None:
        out[self.n_outputs] = uncertainty.std(self, x, out[: self.n_outputs])
