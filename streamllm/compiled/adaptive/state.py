"""The whole of `AdaptiveLLM`: f(x) = coarse(x) + fine(x), kept within bounds."""

import math

import numpy as np

from streamllm.compiled.adaptive import guard, learning
from streamllm.compiled.adaptive.change import Conflict, Jump
from streamllm.compiled.adaptive.fine import N_ACTIVE, Fine, gates_from
from streamllm.compiled.adaptive.gates import RIDGE_BLOCKS, Gates
from streamllm.compiled.adaptive.growth import RADIUS
from streamllm.compiled.adaptive.jacobian import add_fine_slopes, coarse_slopes
from streamllm.compiled.adaptive.kalman import Kalman
from streamllm.compiled.adaptive.memory import Memory
from streamllm.compiled.adaptive.scale import TINY, Scale, pad
from streamllm.compiled.protocol import Blocks, Floats, LearnerState
from streamllm.compiled.runtime import inline, routine, stack, stack_ints, stack_lanes
from streamllm.compiled.runtime.lanes import broadcast, least, minimum
from streamllm.compiled.runtime.views import flat

UNKNOWN = 1e6  # the largest novelty


class AdaptiveState(LearnerState):
    inputs: Scale
    labels: Scale
    gates: Gates
    kalman: Kalman
    fine: Fine
    memory: Memory
    jump: Jump
    conflict: Conflict
    limits: Floats  # (2, outputs)
    input_strikes: np.ndarray
    label_strikes: np.ndarray
    bend: Floats  # (inputs,)
    misfit: Floats  # (outputs,): the coarse layer's mean squared error on stored samples
    scatter: Floats  # and on new ones
    noise: Floats  # the whole model's, less what its own uncertainty explains
    mass: float  # the weight of all samples in the scales
    freshness: float  # from 1 on new ground to 0 on ground that is well known
    adaptivity: float
    time: int  # samples learned
    n_held: int
    n_changes: int

    def __init__(self, n_inputs: int, n_outputs: int, max_units: int, limits: Floats) -> None:
        kalman, per_output = Kalman(n_inputs, n_outputs), np.full(n_outputs, TINY**2)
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
            conflict=Conflict(n_outputs),
            limits=limits,
            input_strikes=np.zeros(n_inputs, np.int64),
            label_strikes=np.zeros(n_outputs, np.int64),
            bend=np.full(n_inputs, TINY),
            misfit=per_output,
            scatter=per_output,
            noise=per_output,
            mass=0.0,
            freshness=1.0,
            adaptivity=0.5,
            time=0,
            n_held=0,
            n_changes=0,
        )

    @inline
    def bounded(self, k: int, value: float) -> float:
        """Within the labels' range, widened by itself on each side, and within the limits."""
        low, high = flat(self.labels.low)[k], flat(self.labels.high)[k]
        value = min(max(value, low - (high - low)), high + (high - low))
        return min(max(value, self.limits[0, k]), self.limits[1, k])

    @routine
    def evaluate(
        self,
        x: Floats,
        lanes: Blocks,
        phi: Blocks,
        coarse: Floats,
        local: Floats,
        active: np.ndarray,
        nearness: Blocks,
        u: Blocks,
    ) -> float:
        pad(x, lanes)
        distance = self.fine.activate(self.inputs, x, active, nearness)
        self.gates.open(self.inputs, flat(lanes), phi, stack_lanes(RIDGE_BLOCKS + len(lanes)))
        self.fine.blend(self.inputs, x, active, nearness, u, local)
        for k in range(len(coarse)):
            coarse[k] = self.kalman.output(k, phi)
        return distance

    @routine
    def unbounded(self, x: Floats, out: Floats) -> None:
        lanes, phi = (
            stack_lanes(len(self.gates.pivot)),
            stack_lanes(len(self.kalman.covariance) + 1),
        )
        local, u = stack(len(out)), stack_lanes((N_ACTIVE, len(self.fine.relevance)))
        self.evaluate(x, lanes, phi, out, local, stack_ints(N_ACTIVE + 1), stack_lanes(1), u)
        for k in range(len(out)):
            out[k] += local[k]

    @routine
    def predict(self, x: Floats, out: Floats) -> None:
        self.unbounded(x, out)
        for k in range(len(out)):
            out[k] = self.bounded(k, out[k])

    @inline
    def learn(self, x: Floats, y: Floats, flags: int) -> None:
        self.step(x, y, stack(len(y)))

    @routine
    def step(self, x: Floats, y: Floats, out: Floats) -> None:
        lanes, phi = (
            stack_lanes(len(self.gates.pivot)),
            stack_lanes(len(self.kalman.covariance) + 1),
        )
        local, u = stack(len(out)), stack_lanes((N_ACTIVE, len(self.fine.relevance)))
        coarse, active, nearness = stack(len(y)), stack_ints(N_ACTIVE + 1), stack_lanes(1)
        labels = stack_lanes(len(self.labels.mean))
        distance = self.evaluate(x, lanes, phi, coarse, local, active, nearness, u)
        for k in range(len(out)):
            out[k] = self.bounded(k, coarse[k] + local[k])
        pad(y, labels)
        if self.time == guard.OPENING and (
            guard.has_stray(self.memory.y[: guard.OPENING])
            or guard.has_stray(self.memory.x[: guard.OPENING])
        ):
            self.time = 0
        if self.time == 0:
            learning.begin(self, lanes, labels, y)
            distance = self.evaluate(x, lanes, phi, coarse, local, active, nearness, u)
        elif self.time >= guard.OPENING and (
            guard.holds_back(self.inputs, x, self.input_strikes)
            | guard.holds_back(self.labels, y, self.label_strikes)
        ):
            self.n_held += 1
            return
        learning.learn(self, lanes, labels, phi, coarse, local, active, nearness, u, distance)

    @routine
    def jacobian(self, x: Floats, out: Floats) -> None:
        f = stack(len(out))
        self.unbounded(x, f)
        coarse_slopes(self.gates, self.kalman, self.inputs, x, out)
        add_fine_slopes(self.fine, self.inputs, x, out)
        for k in range(len(out)):
            for j in range(len(x)):
                out[k, j] = out[k, j] if self.bounded(k, f[k]) == f[k] else 0.0

    @routine
    def novelty(self, x: Floats, out: Floats) -> None:
        """The distance to the nearest unit in its radii, or past the inputs' range, if more."""
        fine, scale = self.fine, self.inputs
        distance, closest = stack_lanes(fine.blocks_in_use()), broadcast(UNKNOWN**2)
        fine.measure(scale, x, distance)
        for b in range(len(distance)):  # a unit narrowed for detail still knows its first ground
            closest = minimum(closest, distance[b] * minimum(RADIUS**-2 / fine.precision[b], 1.0))
        result = math.sqrt(least(closest)) / 1.25
        for j in range(len(x)):
            low, high = flat(scale.low)[j], flat(scale.high)[j]
            result = max(result, max(low - x[j], x[j] - high) / (0.2 * (high - low) + TINY))
        out[0] = min(result, UNKNOWN) if self.time > 1 else UNKNOWN

    @routine
    def std(self, x: Floats, out: Floats) -> None:
        lanes, phi = (
            stack_lanes(len(self.gates.pivot)),
            stack_lanes(len(self.kalman.covariance) + 1),
        )
        local, u = stack(len(out)), stack_lanes((N_ACTIVE, len(self.fine.relevance)))
        active, nearness, novelty = stack_ints(N_ACTIVE + 1), stack_lanes(1), stack(1)
        self.evaluate(x, lanes, phi, out, local, active, nearness, u)
        variance = self.kalman.project(phi, stack_lanes(len(phi) - 1))
        inflation = 1.0 + variance / learning.kalman_noise(self)
        gate = gates_from(nearness)
        roughness = 1.0
        for rank in range(N_ACTIVE):
            if gate[rank] > 0.0:
                roughness += 0.7 * gate[rank] * (self.fine.roughness[active[rank]] - 1.0)
        self.novelty(x, novelty)
        beyond = max(novelty[0] - 1.0, 0.0) ** 2
        for k in range(len(out)):
            ignorance = flat(self.labels.spread)[k] ** 2 * beyond / (4.0 + beyond)
            out[k] = math.sqrt(self.noise[k] * inflation * roughness + ignorance)
