"""One training step: the order in which the parts learn."""

from typing import TYPE_CHECKING

import numpy as np

from streamllm.compiled.adaptive import coarse, growth, guard
from streamllm.compiled.adaptive.arithmetic import TINY, flush, pad, surprise, track
from streamllm.compiled.adaptive.fine import N_ACTIVE, VACANT, gates_from
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import inline, routine, stack_lanes
from streamllm.compiled.runtime.lanes import broadcast
from streamllm.compiled.runtime.views import flat

if TYPE_CHECKING:
    from streamllm.compiled.adaptive.state import AdaptiveState

FAMILIAR = 350.0  # visits after which a unit's ground is half known
# Adapting within a run of like samples is feedback, so each may remove only this much of an error.
COARSE_GAIN = 0.1
FINE_GAIN = 0.04
LONE_GAIN = 0.5  # in the fine layer, of a sample that is not in a run
RUN_WEIGHT = 0.5  # of such a sample in the fine layer, since its error is much like the last one's
EVEN = 0.1  # the share of relevance that all inputs have alike
RELEVANCE_RATE = 0.01
N_RESTARTS = 3


@routine
def begin(model: "AdaptiveState", x: Floats, y: Floats, inputs: Blocks, labels: Blocks) -> None:
    """Start from this sample, whatever was learned before."""
    model.inputs.begin(inputs)
    model.labels.begin(labels)
    model.kalman.begin(y)
    model.memory.begin()
    model.tug.let_go()
    for b in range(len(labels)):
        model.misfit[b] = model.scatter[b] = model.noise[b] = broadcast(TINY**2)
        model.tug.usual[b] = broadcast(0.0)
    for b in range(len(model.fine.vacancy)):
        model.fine.vacancy[b] = broadcast(VACANT)
    model.fine.count, model.time, model.mass = 0, 1, 1.0
    unit = growth.add_unit(model.fine, x, 0, VACANT, model.time)
    model.memory.offer(inputs, y, unit, model.fine.last_visit, 0)


@inline
def admits(model: "AdaptiveState", x: Floats, y: Floats, inputs: Blocks, labels: Blocks) -> bool:
    """Whether to learn this sample in the usual way, and not to begin with it or hold it back."""
    stored, n = model.memory, guard.OPENING
    judged = model.time == n and model.n_held < N_RESTARTS * n
    if judged and (
        guard.has_stray(stored.x[:n], guard.STRAY_INPUT)
        or guard.has_stray(stored.y[:n], guard.STRAY_LABEL)
    ):
        model.time, model.n_held = 0, model.n_held + n
    if model.time == 0:
        begin(model, x, y, inputs, labels)
        return False
    if model.time < n:
        return True
    held = guard.holds_back(model.inputs, inputs) | guard.holds_back(model.labels, labels)
    model.n_held += held
    return not held


@inline
def rescale(model: "AdaptiveState", inputs: Blocks, labels: Blocks, unit: int) -> float:
    """Count the sample by how new its ground is. Returns the share of the scale that is new."""
    weight = (FAMILIAR / (FAMILIAR + model.fine.visits[unit])) ** 2
    model.freshness += (weight - model.freshness) / FAMILIAR
    model.mass += weight
    model.labels.observe(labels, weight / model.mass)
    stretch = model.inputs.observe(inputs, weight / model.mass) / model.n_inputs
    model.mass *= 1.0 - 0.5 * stretch  # what was seen at a much smaller scale counts for little
    model.gates.follow(model.inputs)
    return stretch


@inline
def reweigh(model: "AdaptiveState") -> None:
    """Let distance count along the inputs in which the function bends; one input a step."""
    bend, relevance, n = model.bend, flat(model.fine.relevance), model.n_inputs
    turn = model.time % n
    # No ridge may lean on an input that is stuck while others move, or its first move would jolt.
    stuck = flat(model.inputs.inverse)[turn] == 0.0 and model.fine.count > 1
    model.gates.relax(turn, 0.97 if stuck else 1.0)
    bend[turn] = model.gates.bend(turn)
    if turn == 0:
        whole = 0.0
        for j in range(n):
            whole += bend[j]
        for j in range(n):
            target = EVEN / n + (1.0 - EVEN) * bend[j] / whole
            relevance[j] += RELEVANCE_RATE * (target - relevance[j])


@routine
def learn(
    model: "AdaptiveState",
    x: Floats,
    y: Floats,
    phi: Blocks,
    parts: Floats,
    active: np.ndarray,
    nearness: Blocks,
    u: Blocks,
    distance: float,
) -> None:
    """Learn a sample, given what `AdaptiveState.evaluate` worked out for it."""
    fine, n_blocks, nearest = model.fine, len(model.noise), active[0]
    inputs, labels = stack_lanes(len(model.inputs.mean)), stack_lanes(n_blocks)
    pad(x, inputs)
    pad(y, labels)
    for b in range(n_blocks):
        labels[b] = flush(labels[b])  # or the weights would turn denormal
    y = flat(labels)[: len(y)]
    if not admits(model, x, y, inputs, labels):
        return
    model.time += 1

    error, local, miss = stack_lanes(n_blocks), stack_lanes(n_blocks), stack_lanes(n_blocks)
    pad(parts[0], error)
    pad(parts[1], local)
    for b in range(n_blocks):
        error[b] = labels[b] - error[b]
        miss[b] = error[b] - local[b]
    in_run, eagerness = fine.is_occupied(nearest, model.time), 0.2 + 1.6 * model.adaptivity
    gain = eagerness * COARSE_GAIN if in_run else 1.0
    inflation = coarse.learn(model, phi, y, error, gain)
    roughness = surprise(miss, model.noise, 10.0 * inflation) / (inflation * len(y))
    track(model.noise, miss, model.error_rate(), 1.0 / inflation)

    for b in range(n_blocks):
        error[b] -= local[b]
    gate = gates_from(nearness) * (RUN_WEIGHT if in_run else 1.0)
    gain = eagerness * FINE_GAIN if in_run else LONE_GAIN
    for rank in range(N_ACTIVE):
        if gate[rank] > 0.01:
            fine.correct(active[rank], u[rank], error, gate[rank], gain)

    unit = growth.settle(fine, model.memory, model.inputs, x, nearest, distance, model.time)
    growth.visit(fine, unit, model.time, roughness, model.eras.changed())
    model.memory.offer(inputs, y, unit, fine.last_visit, model.eras.changed())
    coarse.drift(model, rescale(model, inputs, labels, unit))
    reweigh(model)
    if model.time & 31 == 3 and distance <= 1.0:  # on steps that have no other chore
        growth.thin_out(fine, model.memory, model.inputs, 0.0)
