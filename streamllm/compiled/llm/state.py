"""The Local Linear Map, f(x) = sum_i g_i (w_i + A_i (x - c_i)), and its training step."""

from streamllm.compiled.llm.gates import (
    FAINT,
    FARTHEST,
    activate,
    log_activation,
    subtract,
    times_precision,
)
from streamllm.compiled.llm.rules import adapt_widths, move_centers, move_offsets, turn_slopes
from streamllm.compiled.protocol import (
    ALL,
    CENTERS,
    MATRICES,
    OUTPUTS,
    SIGMAS,
    Blocks,
    Floats,
    LearnerState,
)
from streamllm.compiled.runtime import inline, routine, stack, stack_lanes
from streamllm.compiled.runtime.lanes import broadcast, total
from streamllm.compiled.vectors import NEGLIGIBLE, clear, dot, exp, unpack


class LLMState(LearnerState):
    fixed = (*LearnerState.fixed, "n_units")
    n_units: int
    center: Blocks  # c: (blocks, inputs)
    offset: Blocks  # w: (blocks, outputs)
    slope: Blocks  # A: (blocks, outputs, inputs)
    variance: Blocks  # v: (blocks, inputs)
    sharpness: Blocks  # 1 / (2 v)
    coupling: Blocks  # L: (blocks, inputs (inputs - 1) / 2), or (blocks, 0)
    vacancy: Blocks  # (blocks,): 0 for a unit, VACANT for a lane without one
    variance_floor: Floats  # (inputs,)
    squared_length_floor: float
    epsilon_in: float
    epsilon_out: float
    epsilon_a: float
    epsilon_sigma: float
    softmax: int
    squared_slope_norm: int

    @inline
    def is_initialized(self) -> bool:
        return self.n_units > 0

    # Loops of length 1 cost a curve more than its arithmetic, so it has a way around them.

    @inline
    def predict(self, x: Floats, out: Floats) -> None:
        if len(x) == 1 and len(out) == 1 and self.softmax:
            u, value, mass = stack_lanes(1), broadcast(0.0), broadcast(0.0)
            for block in range(len(self.vacancy)):
                activation = exp(log_activation(self, block, x[:1], u), NEGLIGIBLE)
                rise = self.slope[block, 0, 0] * (x[0] - self.center[block, 0])
                value += activation * (self.offset[block, 0] + rise)
                mass += activation
            if total(mass) > FAINT:
                out[0] = total(value) / total(mass)
                return
        self.predict_any(x, out)

    @routine
    def predict_any(self, x: Floats, out: Floats) -> None:
        activation, u = stack_lanes(len(self.center)), stack_lanes(len(x))
        sums = stack_lanes(len(out))
        to_gate = activate(self, x, activation, u)
        clear(sums)
        for block in range(len(activation)):
            subtract(x, self.center[block], u)
            for k in range(len(out)):
                sums[k] += activation[block] * (
                    self.offset[block, k] + dot(u, self.slope[block, k])
                )
        for k in range(len(out)):
            out[k] = to_gate * total(sums[k])

    @inline
    def learn(self, x: Floats, y: Floats, flags: int) -> None:
        if len(x) == 1 and len(y) == 1:
            self.descend(x[:1], y[:1], flags, stack(0))
        else:
            self.learn_any(x, y, flags, stack(0))

    @inline
    def step(self, x: Floats, y: Floats, out: Floats) -> None:
        if len(x) == 1 and len(y) == 1:
            self.predict(x, out)
            self.learn(x, y, ALL)
        else:
            self.learn_any(x, y, ALL, out)

    @routine
    def learn_any(self, x: Floats, y: Floats, flags: int, out: Floats) -> None:
        self.descend(x, y, flags, out)

    @inline
    def descend(self, x: Floats, y: Floats, flags: int, out: Floats) -> None:
        """Two passes over the units: what needs only x, then what needs the whole net's error.

        The first also fills `out`, unless that is empty, with the bits that `predict` would give.
        """
        activation, u = stack_lanes(len(self.center)), stack_lanes(len(x))
        before, sums, error = stack_lanes(len(out)), stack_lanes(len(y)), stack(len(y))
        to_gate = activate(self, x, activation, u)
        clear(before)
        clear(sums)
        for block in range(len(activation)):
            gate, center = to_gate * activation[block], self.center[block]
            moved = gate * (self.epsilon_in if flags & CENTERS else 0.0)
            subtract(x, center, u)
            move_centers(center, moved, u)
            for k in range(len(y)):
                # The centre moved by `moved` u, so A dc and the new A u both follow from the old.
                offset, rise = self.offset[block, k], dot(u, self.slope[block, k])
                if len(out):
                    before[k] += activation[block] * (offset + rise)
                sums[k] += gate * (offset + (1.0 - moved) * rise)
                if flags & OUTPUTS:
                    self.offset[block, k] = offset + moved * rise
            if flags & SIGMAS and self.epsilon_sigma > 0.0:
                subtract(x, center, u)
                adapt_widths(self, block, gate * self.epsilon_sigma, u)
        for k in range(len(out)):
            out[k] = to_gate * total(before[k])
        for k in range(len(y)):
            # Bounded, so that no run of wild samples can compound into an overflow.
            error[k] = min(max(y[k] - total(sums[k]), -FARTHEST), FARTHEST)
        for block in range(len(activation)):
            gate = to_gate * activation[block]
            if flags & OUTPUTS:
                move_offsets(self.offset[block], gate * self.epsilon_out, error)
            if flags & MATRICES:
                subtract(x, self.center[block], u)
                turn_slopes(self, block, gate * self.epsilon_a, error, u)

    @routine
    def jacobian(self, x: Floats, out: Floats) -> None:
        """sum_i g_i (A_i - (w_i + A_i u_i - f) (V_i^-1 u_i)^T); f only with softmax."""
        activation, u = stack_lanes(len(self.center)), stack_lanes(len(x))
        f, sums = stack(len(out)), stack_lanes(len(x))
        self.predict(x, f)
        to_gate = activate(self, x, activation, u)
        for k in range(len(out)):
            clear(sums)
            for block in range(len(activation)):
                gate, slope = to_gate * activation[block], self.slope[block, k]
                subtract(x, self.center[block], u)
                excess = self.offset[block, k] + dot(u, slope) - (f[k] if self.softmax else 0.0)
                times_precision(self, block, u)
                for j in range(len(x)):
                    sums[j] += gate * slope[j] - gate * excess * u[j]
            for j in range(len(x)):
                out[k, j] = total(sums[j])

    @routine
    def log_activations(self, x: Floats, out: Floats) -> None:
        """out[i] = log a_i, for batch fitting."""
        values, u = stack_lanes(len(self.center)), stack_lanes(len(x))
        for block in range(len(values)):
            values[block] = log_activation(self, block, x, u)
        unpack(values, out)


@inline
def per_unit(state: LLMState) -> tuple[int, ...]:
    return (state.n_units,)
