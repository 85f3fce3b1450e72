"""One step of learning: from a new sample, and from one stored sample with it.

Rehearsal is what lets the features, the scale and the weights keep moving without loss. Whatever a
move breaks elsewhere, the stored samples soon repair.
"""

from streamllm.compiled.adaptive import lasso
from streamllm.compiled.adaptive.arithmetic import SHORT
from streamllm.compiled.adaptive.errors import RESOLUTION, SPIKE, Errors
from streamllm.compiled.adaptive.features import CONSTANT, LINEAR
from streamllm.compiled.adaptive.kalman import Kalman
from streamllm.compiled.adaptive.map import KNOWN, Map
from streamllm.compiled.adaptive.odometer import INDEPENDENT, Average
from streamllm.compiled.adaptive.placement import Placement, reweigh
from streamllm.compiled.adaptive.regimes import NEW, STORED, ConflictTest, Regimes
from streamllm.compiled.adaptive.rmsprop import RmsProp
from streamllm.compiled.adaptive.store import Store
from streamllm.compiled.adaptive.units import nearest
from streamllm.compiled.protocol import Blocks
from streamllm.compiled.runtime import State, inline, routine, stack, stack_lanes
from streamllm.compiled.runtime.lanes import total
from streamllm.compiled.runtime.views import flat
from streamllm.compiled.vectors import clear, dot

YOUNG = 4.3  # Until the inputs have travelled this many ranges, the filter's noise is far higher.
AGING = 2.0  # Travel is forgotten this many times as fast as the spreads grow.
RECENT = 0.3  # Statistics look back over this share of the travel, and no further than the store.
DRIFT = 0.0005  # At full pace, the process noise is this share of the prior.
FAMILIAR = 30.0  # The pace falls on ground that has had this many independent samples,
CALM = 0.05  # down to this share.
CLOSE_FIT = 0.15  # It also falls with an error below this many spreads, or it would be the error.
HORIZON = 300.0  # At an adaptivity of 1, only about this many samples are rehearsed.


class Trainer(State):
    kalman: Kalman
    rmsprop: RmsProp
    placement: Placement
    errors: Errors
    test: ConflictTest
    regimes: Regimes
    adaptivity: float
    time: int  # the number of samples learned, each a mean of rows
    experience: float  # the travel at about the present scale, in ranges
    noise: float  # the filter's R

    def __init__(self, f: Map) -> None:
        (n_outputs, n_blocks, _), n_output_blocks = f.weight.shape, len(f.units.shrinkage)
        super().__init__(
            kalman=Kalman(len(f.units.relevance)),
            rmsprop=RmsProp(),
            placement=Placement(f.units),
            errors=Errors(n_output_blocks),
            test=ConflictTest(n_output_blocks),
            regimes=Regimes(n_outputs, n_output_blocks, n_blocks),
            adaptivity=0.5,
            time=0,
            experience=0.0,
            noise=1.0,
        )

    @routine
    def begin(self, f: Map, row: Blocks) -> None:
        """Start from this row, whatever was learned before."""
        f.scale.begin(row)
        for k in range(len(f.weight)):
            clear(f.weight[k])
            flat(f.weight[k])[CONSTANT] = flat(row[f.n_input_blocks() :])[k]
        self.kalman.begin()
        self.placement.begin(f.units)
        self.errors.begin()
        self.experience = 0.0

    @inline
    def rescale(self, f: Map, row: Blocks, growth: float, rate: float) -> None:
        """Extend the scale. Travel at a much smaller one counts for little."""
        stretch = f.scale.extend(row, growth, rate) / (len(f.units.relevance) + len(f.weight))
        self.experience *= max(1.0 - AGING * stretch, 0.0)

    @inline
    def update_noise(self, f: Map) -> float:
        """The worse the layer fits, the less it trusts a sample. Returns its error in spreads."""
        usual = self.errors.refresh(f.scale.spread[f.n_input_blocks() :]) / len(f.weight)
        youth = (YOUNG / (self.experience + INDEPENDENT)) ** 3
        self.noise = max(usual, RESOLUTION) * (1.0 + youth)
        return usual

    @inline
    def robust_noise(self, square: float) -> float:
        """R for a sample whose mean squared error is `square` usual ones, as in Student's t."""
        return self.noise * (1.0 + square / SPIKE**2)

    @routine
    def learn(
        self,
        f: Map,
        store: Store,
        sample: Average,
        phi: Blocks,
        near: Blocks,
        layers: Blocks,
        gain: float,
    ) -> None:
        """Learn a sample, given what `Map.evaluate` worked out for it.

        The step on the sample itself removes at most `gain` of its error.
        """
        errors, labels, n_outputs = self.errors, sample.mean[f.n_input_blocks() :], len(f.weight)
        h = stack_lanes(f.weight.shape[1])
        error, miss = stack_lanes(len(labels)), stack_lanes(len(labels))
        self.time += 1
        self.experience += sample.travel
        newness = sample.travel / self.experience
        rate = min(max(newness / RECENT, 1.0 / len(store.rows)), 1.0)
        visits = total(dot(near[1], self.placement.visits))
        pace = CALM + (1.0 - CALM) / (1.0 + visits / FAMILIAR) ** 2
        pace *= min(self.update_noise(f) / CLOSE_FIT, 1.0)

        variance = self.kalman.project(phi, h)
        for b in range(len(error)):
            error[b] = labels[b] - layers[0, b]
            miss[b] = error[b] - f.units.shrinkage[b] * layers[1, b]
            self.test.note(NEW, b, errors.relative(error[b], b), f.level(layers[0], b))
        noise = self.robust_noise(errors.squares(error) / n_outputs)
        self.kalman.update_weights(f.weight, h, error, max(variance + noise, variance / gain))

        # The fine layer gets what is left of the error, as far as the coarse one was sure.
        certainty = self.noise / (self.noise + variance)
        surprise = errors.note_new(miss, sample.noise, certainty, rate) / n_outputs
        for b in range(len(error)):
            error[b] = certainty * errors.clipped(error[b] - layers[1, b], b)
        self.placement.shrink(f.units, layers[1], error, rate)
        self.placement.fit(f.units, near[1], error, surprise, sample.travel / INDEPENDENT)
        gap = self.remember(f, store, sample, near[0], layers[1], visits)

        self.rehearse(f, store, h, pace, rate)
        self.simplify(f)
        is_known = gap < max(KNOWN, f.units.radius) ** 2
        if self.test.finds_change(n_outputs, rate, is_known) and self.adaptivity > 0.0:
            self.regimes.close(self.time)
            clear(self.placement.visits)
        self.kalman.add_process_noise(DRIFT * pace * (0.01 + (2.0 * self.adaptivity) ** 3))
        # A seasoned range grows slowly, or a fault that comes through a filter would creep in.
        self.rescale(f, sample.mean, max(YOUNG / self.experience, SHORT), newness)

    @inline
    def remember(
        self, f: Map, store: Store, sample: Average, distance: Blocks, blend: Blocks, visits: float
    ) -> float:
        """Give the sample a unit if it needs one, and store it. Returns the nearest unit's d."""
        closest = nearest(distance)
        gap = flat(distance)[closest]
        unit, heir = self.placement.claim(f.units, f.scale, gap, sample.travel / INDEPENDENT)
        if heir >= 0:
            store.hand_over(unit, heir)
        if unit >= 0:
            self.placement.place(f.units, unit, flat(sample.mean), blend, visits)
        store.offer(sample.mean, unit if unit >= 0 else closest, self.time)
        return gap

    @inline
    def rehearse(self, f: Map, store: Store, g: Blocks, pace: float, rate: float) -> None:
        """Learn a stored sample, after the new one whose step g g^T is not yet taken off P."""
        errors, slot, first = self.errors, store.draw_by_priority(), f.n_input_blocks()
        row, then = store.rows[slot], store.time[slot]
        phi, h, pull = stack_lanes(len(g) + 1), stack_lanes(len(g)), stack_lanes(len(g) + 1)
        error, level = stack_lanes(len(errors.usual)), stack_lanes(len(errors.usual))
        slopes, by_output = stack_lanes(f.features.n_slope_blocks()), stack_lanes(len(error))
        f.features.evaluate(f.scale, row, phi, slopes)
        f.coarse(phi, error)
        for b in range(len(error)):
            error[b], level[b] = row[first + b] - error[b], f.level(error, b)
        age = (self.time - then) * max(2.0 * self.adaptivity - 1.0, 0.0) ** 4 / HORIZON
        trust = 1.0 / (1.0 + age**3)
        if then < self.regimes.end[0]:
            trust *= self.regimes.amend(then, self.time, self.kalman.prior, phi, level, error)
        squares = errors.squares(error) / len(f.weight)
        store.priority[slot] = trust * squares
        errors.note_stored(error, trust * rate)

        # The features descend sum_k e_k^2 / (usual_k spread_k), which is fair to every output.
        for b in range(len(error)):
            self.test.note(STORED, b, errors.relative(error[b], b), level[b])
            by_output[b] = errors.relative(error[b], b) * f.scale.inverse[first + b]
        clear(pull)
        for k in range(len(f.weight)):
            for b in range(len(g)):
                pull[b] += flat(by_output)[k] * f.weight[k, b]
        self.rmsprop.descend(f.features, f.scale, row, phi, slopes, pull, pace * trust)

        overlap = total(dot(g, phi))
        variance = max(self.kalman.project(phi, h) - overlap * overlap, 0.0)
        for b in range(len(h)):
            h[b] -= overlap * g[b]
        noise = self.robust_noise(squares) / trust
        self.kalman.update_weights(f.weight, h, error, variance + noise)
        self.kalman.update_covariance(g, h)

    @inline
    def simplify(self, f: Map) -> None:
        """Even steps apply the lasso to one feature in turn. Some odd ones reweigh the inputs."""
        n_inputs, lean = len(f.units.relevance), stack(len(f.units.relevance))
        feature = (self.time >> 1) % (LINEAR + 2 * n_inputs)
        if not self.time & 1 and feature != CONSTANT:
            inverse, switch = f.scale.inverse[f.n_input_blocks() :], feature - LINEAR - n_inputs
            kept = lasso.shrink(self.kalman, f.weight, feature, inverse, self.noise)
            if switch >= 0 and self.experience > YOUNG:
                flat(f.features.sharpness)[switch] *= kept
        if self.time & 31 == 3 and f.units.count > 1:
            self.rmsprop.weigh_inputs(f.features, f.scale, lean)
            reweigh(f.units.relevance, lean)
