"""The whole of `AdaptiveLLM`, and the way that a row takes through it.

It passes the odometer, the guard, the disturbance observer and `learn_within`. It then joins an
average, and each complete average goes to the trainer, which changes the map.
"""

import numpy as np

from streamllm.compiled.adaptive.arithmetic import TINY, flush, pad
from streamllm.compiled.adaptive.guard import OPENING, Guard, is_absurd
from streamllm.compiled.adaptive.map import UNKNOWN, Map
from streamllm.compiled.adaptive.odometer import STRIDE, Average, Odometer
from streamllm.compiled.adaptive.store import Store
from streamllm.compiled.adaptive.trainer import Trainer
from streamllm.compiled.adaptive.uncertainty import predictive_std
from streamllm.compiled.protocol import OBSERVE, Blocks, Floats, LearnerState
from streamllm.compiled.runtime import inline, routine, stack, stack_lanes
from streamllm.compiled.runtime.blocks import blocks_for
from streamllm.compiled.status import LARGEST
from streamllm.compiled.vectors import clear

FOLLOW_TIME = 0.05  # The map takes at least this many seconds to follow an error,
GATED_FOLLOW_TIME = 1.0  # or this many under `learn_within`.
WIDENING = 10.0  # The bound of `learn_within` grows e-fold in this many seconds of holding.


class AdaptiveState(LearnerState):
    map: Map
    guard: Guard
    odometer: Odometer
    average: Average
    store: Store
    trainer: Trainer
    dt: float  # the seconds between rows, or 0 if they are not known
    disturbance_time: float
    learn_within: float  # or 0
    elapsed: float  # what `learn_within` takes for dt if there is none
    widening: float  # the factor by which its bound has grown
    disturbance: Floats
    n_learned: int  # rows
    n_held: int

    def __init__(self, n_inputs: int, n_outputs: int, max_units: int, limits: Floats) -> None:
        f = Map(n_inputs, n_outputs, max_units, limits)
        n_blocks = len(f.scale.low)
        super().__init__(
            n_inputs=n_inputs,
            n_outputs=n_outputs,
            n_labels=n_outputs,
            map=f,
            guard=Guard(n_blocks),
            odometer=Odometer(blocks_for(n_inputs), n_blocks),
            average=Average(n_blocks, blocks_for(n_outputs)),
            store=Store(n_blocks, max_units),
            trainer=Trainer(f),
            **dict.fromkeys(("dt", "disturbance_time", "learn_within"), 0.0),
            elapsed=0.001,
            widening=1.0,
            disturbance=np.zeros(n_outputs),
            n_learned=0,
            n_held=0,
        )

    @inline
    def seconds(self) -> float:
        """The time that the row at hand stands for."""
        return self.dt or self.elapsed

    @inline
    def largest_gain(self) -> float:
        """The share of its error that a new sample may remove.

        A sudden load is for the disturbance to take. And a map that followed a push as it builds
        up would keep it within `learn_within`.
        """
        if self.learn_within:
            return self.average.count * self.seconds() / GATED_FOLLOW_TIME
        return self.average.count * self.dt / FOLLOW_TIME if self.dt else 1.0

    @routine
    def predict(self, x: Floats, out: Floats) -> None:
        self.map.predict(x, out)

    @routine
    def jacobian(self, x: Floats, out: Floats) -> None:
        self.map.jacobian(x, out)

    @routine
    def learn(self, x: Floats, y: Floats, flags: int) -> None:
        if flags == OBSERVE:
            self.observe(x, y)
        else:
            self.step(x, y, stack(len(y) if self.dt or self.learn_within else 0))

    @routine
    def step(self, x: Floats, y: Floats, out: Floats) -> None:
        """Predict, unless `out` is empty, and learn."""
        f, first = self.map, self.map.n_input_blocks()
        row, phi = stack_lanes(len(f.scale.low)), stack_lanes(f.weight.shape[1] + 1)
        near, layers = stack_lanes((2, f.units.n_blocks())), stack_lanes((2, len(row) - first))
        pad(x, row[:first])
        pad(y, row[first:])
        if len(out):
            f.evaluate(row, phi, near, layers)
            f.combine(layers, out)
        for b in range(first, len(row)):
            row[b] = flush(row[b])  # Or the weights would turn denormal.
        travel, is_rescaled = self.admit(row)
        if self.dt:
            self.filter_error(row, y, out, self.guard.is_out(first))
        if self.guard.hold > 0 or (self.learn_within and self.is_contact(x, y, out)):
            self.n_held, self.average.count = self.n_held + 1, 0
            return
        self.n_learned += 1
        if self.average.add(row, self.odometer.bend[first:], travel, self.trainer.experience):
            if not len(out) or is_rescaled or self.average.count > 1:
                f.evaluate(self.average.mean, phi, near, layers)
            self.trainer.learn(f, self.store, self.average, phi, near, layers, self.largest_gain())
            if self.dt:
                # In a loop's first moments, the inputs' whole range may be the tracking error.
                # The map would put the load down to that, and keep it from the disturbance.
                seconds = self.n_learned * self.dt
                self.trainer.experience = min(self.trainer.experience, seconds * seconds)

    @routine
    def observe(self, x: Floats, y: Floats) -> None:
        """Update the disturbance, and learn nothing."""
        row, prediction = stack_lanes(len(self.map.scale.low)), stack(len(y))
        pad(x, row[: self.map.n_input_blocks()])
        pad(y, row[self.map.n_input_blocks() :])
        self.predict(x, prediction)
        self.filter_error(row, y, prediction, False)

    @inline
    def admit(self, row: Blocks) -> tuple[float, bool]:
        """Show the row to the guard. Returns its travel, and whether it has changed the scale."""
        f, guard = self.map, self.guard
        if self.n_learned == 0 or guard.doubts_start(f.scale, self.n_learned, self.n_held):
            self.n_held, self.n_learned, guard.hold = self.n_held + self.n_learned, 0, 0
            self.trainer.begin(f, row)
            self.odometer.begin(row)
            self.store.begin()
            clear(guard.excursion)
        travel = self.odometer.advance(f.scale, guard.excursion, row)
        is_opening = self.n_learned < OPENING
        if is_opening:
            for b in range(len(row)):
                guard.opening[self.n_learned, b] = row[b]
        elif guard.holds(f.scale, row, travel):
            return travel, False
        is_rescaled = is_opening or guard.gives_way()
        if is_rescaled:
            self.trainer.rescale(f, row, LARGEST**2, 0.0)
        self.odometer.classify(f.scale)
        return (max(travel, STRIDE) if is_rescaled else travel), is_rescaled

    @inline
    def filter_error(self, row: Blocks, y: Floats, prediction: Floats, is_blind: bool) -> None:
        """A disturbance observer: a low-pass filter of the map's error, kept within the limits.

        It fades while the row cannot be trusted. Were it to hold its value, it might itself keep
        the plant out of range.
        """
        is_blind |= self.n_learned >= OPENING and is_absurd(self.map.scale, row)
        rate, limits = min(self.dt / self.disturbance_time, 1.0), self.map.limits
        for k in range(len(y)):
            error = 0.0 if is_blind else min(max(y[k], limits[0, k]), limits[1, k]) - prediction[k]
            estimate = self.disturbance[k] + rate * (error - self.disturbance[k])
            self.disturbance[k] = estimate if abs(estimate) > TINY else 0.0

    @routine
    def is_contact(self, x: Floats, y: Floats, prediction: Floats) -> bool:
        """Whether a label on known ground is beyond `learn_within`, as widened by holding."""
        std, beyond = stack(len(y) + 1), False
        self.assess(x, std)
        for k in range(len(y) if std[len(y)] <= 1.0 else 0):
            beyond |= abs(y[k] - prediction[k]) > self.learn_within * self.widening * std[k]
        factor = 1.0 + self.seconds() / WIDENING
        self.widening = min(max(self.widening * (factor if beyond else 1 / factor), 1.0), LARGEST)
        return beyond

    @routine
    def novelty(self, x: Floats, out: Floats) -> None:
        distance = stack_lanes(self.map.units.n_blocks())
        self.map.units.measure(self.map.scale, x, distance)
        out[0] = self.map.novelty(x, distance) if self.n_learned > 1 else UNKNOWN

    @routine
    def std(self, x: Floats, out: Floats) -> None:
        both = stack(len(out) + 1)
        self.assess(x, both)
        for k in range(len(out)):
            out[k] = both[k]

    @routine
    def assess(self, x: Floats, out: Floats) -> None:
        """Before the second row, nothing is known of the scale."""
        std = out[: self.n_outputs]
        out[len(std)] = predictive_std(self.map, self.trainer, x, std)
        for k in range(len(out) if self.n_learned < 2 else 0):
            out[k] = LARGEST if k < len(std) else UNKNOWN
