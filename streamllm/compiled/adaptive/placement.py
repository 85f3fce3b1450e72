"""How the fine layer learns: where its units stand, and what they add.

The radius shrinks until all units are in use. After that a unit is moved to new ground only from
beside another, so no ground is given up for being old.
"""

from streamllm.compiled.adaptive.arithmetic import TINY, follow
from streamllm.compiled.adaptive.scale import Scale
from streamllm.compiled.adaptive.units import FIRST_RADIUS, VACANT, Units, nearest
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, inline, routine, stack, stack_lanes
from streamllm.compiled.runtime.blocks import lane_zeros
from streamllm.compiled.runtime.lanes import any_lane, broadcast, maximum, minimum
from streamllm.compiled.runtime.views import flat, unpacked
from streamllm.compiled.vectors import clear

SPACING = 0.43  # A sample gets its own unit if the nearest is further than this many radii.
RADIUS_RATE = 0.005  # One independent sample changes the radius by at most this share.
EVEN = 0.03  # This share of the relevance is spread evenly over all inputs.


class Placement(State):
    visits: Blocks  # (unit blocks,): the independent samples of each since the plant last changed
    roughness: Blocks  # how far its squared errors are above the usual, as a share of that
    moments: Blocks  # (2, output blocks): means of blend^2, and of blend times what it should be
    cursor: int  # the unit that was last checked for a close neighbour

    def __init__(self, units: Units) -> None:
        per_unit = dict.fromkeys(("visits", "roughness"), lane_zeros(len(units.vacancy)))
        super().__init__(**per_unit, moments=lane_zeros(2, len(units.shrinkage)), cursor=0)

    @inline
    def begin(self, units: Units) -> None:
        units.count, units.radius = 0, FIRST_RADIUS
        clear(self.moments[0])
        clear(self.moments[1])
        for b in range(len(units.vacancy)):
            units.vacancy[b] = broadcast(VACANT)

    @inline
    def fit(
        self, units: Units, gate: Blocks, error: Blocks, surprise: float, weight: float
    ) -> None:
        """A least-mean-squares step, for a sample that is worth `weight` independent ones.

        `surprise` is its squared error over the usual. The offsets move by the square of the
        weight, or they would trace each pass of a path and put false slopes beside it.
        """
        for b in range(len(gate)):
            if any_lane(gate[b] > 0.0):
                step = weight * gate[b]
                self.visits[b] += step
                self.roughness[b] += step * (surprise - 1.0 - self.roughness[b])
                for k in range(len(units.weight)):
                    units.weight[k, b] += step * (weight * flat(error)[k])

    @inline
    def shrink(self, units: Units, blend: Blocks, error: Blocks, rate: float) -> None:
        """Scale the layer by the factor that would have suited the recent new samples best."""
        square, product = self.moments[0], self.moments[1]
        for b in range(len(blend)):
            square[b] = follow(square[b], blend[b] * blend[b], rate)
            product[b] = follow(product[b], blend[b] * (blend[b] + error[b]), rate)
            units.shrinkage[b] = minimum(maximum(product[b], 0.0) / (square[b] + TINY**2), 1.0)

    @inline
    def claim(self, units: Units, scale: Scale, gap: float, weight: float) -> tuple[int, int]:
        """Find a unit for a sample at d = `gap` from the nearest, unless that one will do.

        Returns the unit or -1, and the neighbour that inherits its old ground or -1.
        """
        is_full, change = units.count == units.capacity, weight * RADIUS_RATE
        if gap <= (SPACING * units.radius) ** 2:
            units.radius = max(units.radius * (1.0 - (0.1 * change if is_full else change)), 0.01)
            return -1, -1
        if not is_full:
            units.count += 1
            return units.count - 1, -1
        self.cursor = (self.cursor + 1) % units.count
        heir = neighbour(units, scale, self.cursor, SPACING * gap)
        if heir < 0:
            units.radius = min(units.radius * (1.0 + RADIUS_RATE), 1e3)
        return (self.cursor if heir >= 0 else -1), heir

    @routine
    def place(self, units: Units, unit: int, x: Floats, blend: Blocks, visits: float) -> None:
        """Put a unit at x, where it starts from what the layer says already."""
        for j in range(len(units.relevance)):
            unpacked(units.center)[unit >> 3, j, unit & 7] = x[j]
        for k in range(len(units.weight)):
            flat(units.weight[k])[unit] = flat(blend)[k]
        flat(units.vacancy)[unit] = flat(self.roughness)[unit] = 0.0
        flat(self.visits)[unit] = visits


@routine
def neighbour(units: Units, scale: Scale, unit: int, within: float) -> int:
    """The nearest other unit if its d is less than `within`, or else -1."""
    center, distance = stack(len(units.relevance)), stack_lanes(units.n_blocks())
    for j in range(len(center)):
        center[j] = units.center_of(unit, j)
    units.measure(scale, center, distance)
    flat(distance)[unit] = VACANT
    other = nearest(distance)
    return other if flat(distance)[other] < within else -1


@inline
def reweigh(relevance: Floats, lean: Floats) -> None:
    """Let distance count along the inputs in which the function bends, little by little."""
    for j in range(len(lean)):
        relevance[j] += 0.02 * (EVEN / len(lean) + (1.0 - EVEN) * lean[j] - relevance[j])
