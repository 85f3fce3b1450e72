"""Where the fine units stand: they cover all the ground seen, more densely where errors are large.

No unit is dropped for being old. Room is made only by merging two that stand close together.
"""

from streamllm.compiled.adaptive.fine import VACANT, Fine, nearest
from streamllm.compiled.adaptive.memory import Memory
from streamllm.compiled.adaptive.scale import Scale
from streamllm.compiled.protocol import Floats
from streamllm.compiled.runtime import inline, routine, stack, stack_lanes
from streamllm.compiled.runtime.views import flat, unpacked
from streamllm.compiled.vectors import clear

RADIUS = 0.22  # of a unit on new ground, in spreads
FINEST = 1e4  # the largest precision
REFINEMENT = 0.03  # of the precision, on each return to a unit whose error is the usual
WIDENING = 0.99  # of the precision, when a sample lies outside and there is no room for a unit
CROWDED = 0.05  # a unit is redundant if another stands at less than this d
SPARE = 0.3  # or, to make room, at this share of the new sample's squared distance
INHERIT = 0.5  # a new unit within this share of RADIUS^2 of its parent stands on known ground
BROADEST = 0.01  # the least precision


@routine
def add_unit(fine: Fine, x: Floats, parent: int, distance: float, time: int) -> int:
    """A unit at x that adds nothing yet. Close to its parent it shares that one's past."""
    unit, precision = fine.count, flat(fine.precision)
    fine.count += 1
    familiar = distance < INHERIT * precision[parent] * RADIUS**2
    fine.visits[unit] = fine.visits[parent] if familiar else 0.0
    precision[unit] = precision[parent] if distance < 4.0 else RADIUS**-2
    flat(fine.vacancy)[unit], fine.roughness[unit], fine.last_visit[unit] = 0.0, 1.0, time
    for j in range(len(x)):
        unpacked(fine.center)[unit >> 3, j, unit & 7] = x[j]
    for k in range(fine.terms.shape[1]):
        clear(fine.terms[unit, k])
    fine.relax(unit, 1.0)
    return unit


@routine
def remove_unit(fine: Fine, memory: Memory, unit: int, heir: int) -> None:
    """Its samples go to `heir`, and the last unit takes its place."""
    fine.count = last = fine.count - 1
    memory.hand_over(unit, heir)
    if unit != last:
        memory.hand_over(last, unit)
    for j in range(fine.center.shape[1]):
        unpacked(fine.center)[unit >> 3, j, unit & 7] = fine.center_of(last, j)
    for b in range(fine.doubt.shape[1]):
        fine.doubt[unit, b] = fine.doubt[last, b]
        for k in range(fine.terms.shape[1]):
            fine.terms[unit, k, b] = fine.terms[last, k, b]
    fine.visits[unit], fine.last_visit[unit] = fine.visits[last], fine.last_visit[last]
    fine.roughness[unit] = fine.roughness[last]
    flat(fine.precision)[unit], flat(fine.vacancy)[last] = flat(fine.precision)[last], VACANT


@routine
def thin_out(fine: Fine, memory: Memory, scale: Scale, wanted: float) -> bool:
    """Remove the next unit in turn if it is redundant, or worth less than a new one.

    `wanted` is that new one's squared distance from the rest, in spreads, or 0.
    """
    if fine.count < 2:
        return False
    fine.cursor = unit = fine.cursor + 1 if fine.cursor + 1 < fine.count else 0
    center, distance = stack(fine.center.shape[1]), stack_lanes(fine.blocks_in_use())
    for j in range(len(center)):
        center[j] = fine.center_of(unit, j)
    fine.measure(scale, center, distance)
    flat(distance)[unit] = VACANT
    neighbour = nearest(distance)
    limit = max(CROWDED, SPARE * wanted * flat(fine.precision)[neighbour])
    if not flat(distance)[neighbour] < min(limit, VACANT):
        return False
    remove_unit(fine, memory, unit, neighbour)
    return True


@inline
def settle(
    fine: Fine, memory: Memory, scale: Scale, x: Floats, unit: int, distance: float, time: int
) -> int:
    """The unit that x belongs to: the nearest, at d = `distance`, or a new one."""
    precision = flat(fine.precision)
    if distance <= 1.0:
        return unit
    if fine.count < len(fine.visits):
        return add_unit(fine, x, unit, distance, time)
    if thin_out(fine, memory, scale, distance / precision[unit]):
        return add_unit(fine, x, unit, distance, time)
    precision[unit] = max(WIDENING * precision[unit], BROADEST)
    return unit


@inline
def visit(fine: Fine, unit: int, time: int, surprise: float, changed: int) -> None:
    """Count a sample. A unit narrows each time that it is entered, while there are spare ones."""
    entered = not fine.is_occupied(unit, time)
    if fine.last_visit[unit] < changed:
        fine.visits[unit] = 0.0
    fine.visits[unit] += 1.0
    fine.last_visit[unit] = time
    fine.roughness[unit] += 0.05 * (max(surprise, 0.01) - fine.roughness[unit])
    if entered and fine.count < len(fine.visits):
        narrower = flat(fine.precision)[unit] * (1.0 + REFINEMENT * min(fine.roughness[unit], 4.0))
        flat(fine.precision)[unit] = min(narrower, FINEST)
