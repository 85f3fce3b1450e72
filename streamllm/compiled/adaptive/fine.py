"""The fine layer: local linear units that fit what the coarse layer leaves, and fade to 0.

    d_i = p_i sum_j r_j ((x_j - c_ij) / spread_j)^2
    g_i = exp(-FALL d_i) - exp(-FALL d_next)      for the N_ACTIVE nearest units
    f = sum_i g_i (w_i + A_i (x - c_i) / spread) / (FADE + sum_i g_i)

d_next belongs to the nearest unit that is left out, so a unit's gate is 0 as it joins or leaves.
"""

import numpy as np

from streamllm.compiled.adaptive.arithmetic import FAINT, flush
from streamllm.compiled.adaptive.scale import Scale
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, inline, routine, stack, stack_lanes
from streamllm.compiled.runtime.blocks import blocks_for, lane_zeros, to_blocks
from streamllm.compiled.runtime.lanes import (
    WIDTH,
    Lanes,
    broadcast,
    least,
    maximum,
    minimum,
    total,
)
from streamllm.compiled.runtime.views import flat, unpacked
from streamllm.compiled.vectors import dot, exp

N_ACTIVE = 2
FALL = 2.0
FADE = 0.02
FAR = 1e6  # spreads: as far as a distance is measured
VACANT = 1e100  # the distance of a lane that holds no unit

OFFSET_PRIOR = 0.4  # variances, as multiples of the noise's
SLOPE_PRIOR = 0.6  # of the rise over one radius
REVIEW = 0.2  # the weight of a stored sample, and the most of its error that a step removes
FINE_DRIFT = 1e-3  # process noise, as a share of the prior


class Fine(State):
    center: Blocks  # c: (unit blocks, inputs), in raw units
    precision: Blocks  # p: (unit blocks,), 1 / radius^2
    vacancy: Blocks  # (unit blocks,): 0 for a unit, VACANT for a lane without one
    relevance: Blocks  # r: (term blocks,), with sum 1
    terms: Blocks  # (A, w): (units, outputs, term blocks)
    doubt: Blocks  # the terms' variances: (units, term blocks)
    visits: Floats  # (units,): the samples seen on this ground
    last_visit: np.ndarray
    roughness: Floats  # the unit's squared error, as a multiple of the usual
    count: int
    cursor: int  # the next unit to be checked for redundancy

    def __init__(self, n_inputs: int, n_outputs: int, max_units: int) -> None:
        n_blocks, n_terms = blocks_for(max_units), blocks_for(n_inputs + 1)
        super().__init__(
            center=lane_zeros(n_blocks, n_inputs),
            precision=lane_zeros(n_blocks) + 1.0,
            vacancy=lane_zeros(n_blocks) + VACANT,
            relevance=to_blocks(np.r_[np.full(n_inputs, 1.0 / n_inputs), 0.0]),
            terms=np.broadcast_to(lane_zeros(), (max_units, n_outputs, n_terms, WIDTH), subok=True),
            doubt=lane_zeros(max_units, n_terms),
            visits=np.zeros(max_units),
            last_visit=np.zeros(max_units, np.int64),
            roughness=np.ones(max_units),
            count=0,
            cursor=0,
        )

    @inline
    def blocks_in_use(self) -> int:
        return max(self.count + WIDTH - 1 >> 3, 1)

    @inline
    def is_occupied(self, unit: int, time: int) -> bool:
        """Whether the samples just before `time` also fell to this unit."""
        return time - self.last_visit[unit] <= 3

    @inline
    def center_of(self, unit: int, j: int) -> float:
        return unpacked(self.center)[unit >> 3, j, unit & 7]

    @routine
    def measure(self, scale: Scale, x: Floats, distance: Blocks) -> None:
        """distance = d"""
        n_inputs = self.center.shape[1]
        near, metric = stack(n_inputs), stack(n_inputs)
        for j in range(n_inputs):
            mean, reach = flat(scale.mean)[j], FAR * flat(scale.spread)[j]
            near[j] = min(max(x[j], mean - reach), mean + reach)
            metric[j] = flat(self.relevance)[j] * flat(scale.inverse)[j] ** 2
        for a in range(0, len(distance), 2):  # two sums side by side do not wait for each other
            b = min(a + 1, len(distance) - 1)
            center_a, center_b = self.center[a], self.center[b]
            sum_a = sum_b = broadcast(0.0)
            for j in range(n_inputs):
                from_a, from_b = near[j] - center_a[j], near[j] - center_b[j]
                sum_a += from_a * metric[j] * from_a
                sum_b += from_b * metric[j] * from_b
            distance[a] = maximum(sum_a * self.precision[a], self.vacancy[a])
            distance[b] = maximum(sum_b * self.precision[b], self.vacancy[b])

    @inline
    def activate(self, scale: Scale, x: Floats, active: np.ndarray, nearness: Blocks) -> float:
        """Find the N_ACTIVE + 1 nearest units, and exp(-FALL d) of each. Returns the least d."""
        distance, ranked = stack_lanes(self.blocks_in_use()), flat(nearness)
        self.measure(scale, x, distance)
        nearness[0] = broadcast(VACANT)
        for rank in range(min(N_ACTIVE + 1, self.count)):
            active[rank] = nearest(distance)
            ranked[rank], flat(distance)[active[rank]] = flat(distance)[active[rank]], VACANT
        closest = ranked[0]
        nearness[0] = exp(-FALL * nearness[0], FAINT)
        return closest

    @inline
    def offset_from(self, unit: int, scale: Scale, x: Floats, u: Blocks) -> None:
        """u = ((x - c) / spread, 1)"""
        u[len(u) - 1] = broadcast(0.0)
        for j in range(len(x)):
            flat(u)[j] = (x[j] - self.center_of(unit, j)) * flat(scale.inverse)[j]
        flat(u)[len(x)] = 1.0

    @inline
    def blend(
        self, scale: Scale, x: Floats, active: np.ndarray, nearness: Blocks, u: Blocks, out: Floats
    ) -> None:
        """out = f(x). Leaves each open unit's u in a row of `u`."""
        gate = gates_from(nearness)
        for k in range(len(out)):
            out[k] = 0.0
        for rank in range(N_ACTIVE):
            if gate[rank] > 0.0:
                self.offset_from(active[rank], scale, x, u[rank])
        for rank in range(N_ACTIVE):
            if gate[rank] > 0.0:
                for k in range(len(out)):
                    out[k] += gate[rank] * total(dot(self.terms[active[rank], k], u[rank]))

    @inline
    def relax(self, unit: int, share: float) -> None:
        """Move the unit's variances `share` of the way to their prior."""
        doubt, n_inputs = self.doubt[unit], self.center.shape[1]
        of_offset, steepness = flat(doubt)[n_inputs], SLOPE_PRIOR * flat(self.precision)[unit]
        for b in range(len(doubt)):
            doubt[b] += share * (steepness * self.relevance[b] - doubt[b])
        flat(doubt)[n_inputs] = of_offset + share * (OFFSET_PRIOR - of_offset)

    @inline
    def correct(self, unit: int, u: Blocks, error: Blocks, weight: float, gain: float) -> None:
        """A Kalman step with a diagonal covariance, that removes at most `gain` of the error."""
        terms, doubt, variances = self.terms[unit], self.doubt[unit], broadcast(0.0)
        self.relax(unit, FINE_DRIFT * weight)
        for b in range(len(u)):
            variances += doubt[b] * u[b] * u[b]
        variance = total(variances)
        inverse = 1.0 / max(variance + 1.0 / weight, variance / gain)
        for b in range(len(u)):
            step = inverse * doubt[b] * u[b]
            doubt[b] -= step * u[b] * doubt[b]
            for k in range(len(terms)):
                terms[k, b] = flush(terms[k, b] + step * flat(error)[k])

    @routine
    def review(self, unit: int, scale: Scale, x: Floats, rest: Blocks, trust: float) -> None:
        """Fit one unit to what the coarse layer leaves of a stored sample."""
        u = stack_lanes(len(self.relevance))
        self.offset_from(unit, scale, x[: self.center.shape[1]], u)
        for k in range(self.terms.shape[1]):
            flat(rest)[k] -= total(dot(self.terms[unit, k], u))
        self.correct(unit, u, rest, REVIEW * trust, REVIEW)


@inline
def gates_from(nearness: Blocks) -> Lanes:
    """g / (FADE + sum g), by rank."""
    gate = maximum(nearness[0] - flat(nearness)[N_ACTIVE], 0.0)
    return gate * (1.0 / (FADE + total(gate)))


@inline
def nearest(distance: Blocks) -> int:
    """The index of the least distance."""
    smallest = distance[0]
    for b in range(1, len(distance)):
        smallest = minimum(smallest, distance[b])
    target, lane, b = least(smallest), 0, 0
    for other in range(1, WIDTH):
        lane = other if smallest[other] == target else lane
    for other in range(len(distance) - 1, -1, -1):  # leaving early would be a mispredicted branch
        b = other if unpacked(distance)[other, lane] == target else b
    return WIDTH * b + lane
