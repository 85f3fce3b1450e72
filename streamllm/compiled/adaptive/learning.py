"""One training step: the order in which the parts learn, and how fast."""

import math
from typing import TYPE_CHECKING

import numpy as np

from streamllm.compiled.adaptive import growth
from streamllm.compiled.adaptive.change import SETTLED
from streamllm.compiled.adaptive.fine import FINE_GAIN, N_ACTIVE, STAY_WEIGHT, VACANT, gates_from
from streamllm.compiled.adaptive.gates import CONSTANT, RIDGE_BLOCKS
from streamllm.compiled.adaptive.guard import OPENING
from streamllm.compiled.adaptive.kalman import SPARSITY
from streamllm.compiled.adaptive.scale import TINY
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import inline, routine, stack, stack_lanes
from streamllm.compiled.runtime.lanes import broadcast
from streamllm.compiled.runtime.views import flat

if TYPE_CHECKING:
    from streamllm.compiled.adaptive.state import AdaptiveState

FAMILIAR = 300.0  # visits after which a unit's ground is half known
NOISE = 1.0  # the Kalman filter's noise, for each unit of the misfit's root
REHEARSAL_NOISE = 1.2  # a stored sample is seen many times, so each time counts for less
ROBUST = 0.03
DRIFT = 4e-4  # process noise a step, as a share of the prior, on new ground
CALM_DRIFT = 0.03  # the share of it that is left on known ground
RESCALING_DRIFT = 0.1
CHANGE_DRIFT = 0.01
CALM_PACE = 0.1  # the same for the gates' steps
GAIN = 0.2  # the most of an error that one of a run of like samples may remove
MISFIT_RATE = 1e-3
NOISE_RATE = 5e-3
EVEN = 0.15  # the share of relevance that is spread evenly
N_EXTRA = 1.0
STALE = 0.03
TREND = 0.01


@routine
def begin(model: "AdaptiveState", x: Blocks, labels: Blocks, y: Floats) -> None:
    """Start from this sample, whatever was learned before."""
    model.inputs.begin(x)
    model.labels.begin(labels)
    model.kalman.begin(y)
    model.memory.begin()
    for b in range(len(model.fine.vacancy)):
        model.fine.vacancy[b] = broadcast(VACANT)
    for k in range(len(y)):
        model.misfit[k] = model.scatter[k] = model.noise[k] = TINY**2
    model.fine.count, model.mass, model.freshness = 0, 0.0, 1.0


@inline
def rescale(model: "AdaptiveState", x: Blocks, labels: Blocks, unit: int) -> float:
    """Count the sample by how new its ground is. Returns the share of the scale that is new."""
    weight = (FAMILIAR / (FAMILIAR + model.fine.visits[unit])) ** 2
    model.freshness += (weight - model.freshness) / FAMILIAR
    model.mass += weight
    model.labels.observe(labels, weight / model.mass)
    stretch = model.inputs.observe(x, weight / model.mass) / model.n_inputs
    model.mass *= 1.0 - 0.5 * stretch
    model.gates.follow(model.inputs)
    return stretch


@inline
def reweigh(model: "AdaptiveState") -> None:
    """Let distance count along the inputs in which the function bends."""
    j = model.time % model.n_inputs
    model.bend[j] = model.gates.bend(j) + TINY
    if j == 0:
        whole = 0.0
        for j in range(model.n_inputs):
            whole += model.bend[j]
        for j in range(model.n_inputs):
            target = EVEN / model.n_inputs + (1.0 - EVEN) * model.bend[j] / whole
            flat(model.fine.relevance)[j] += TREND * (target - flat(model.fine.relevance)[j])


@inline
def kalman_noise(model: "AdaptiveState") -> float:
    """The worse the coarse layer can fit, the less it trusts each sample."""
    share = 0.0
    for k in range(model.n_outputs):
        share += math.sqrt(min(model.misfit[k] * flat(model.labels.inverse)[k] ** 2, 1.0))
    return NOISE * (share / model.n_outputs + 0.01)


@inline
def surprise_of(error: Floats, usual: Floats) -> float:
    """The mean squared error, in usual ones."""
    result = 0.0
    for k in range(len(error)):
        result += min(error[k] ** 2 / usual[k], 1e6)
    return result / len(error)


@routine
def recall(model: "AdaptiveState", slot: int, phi: Blocks, slopes: Blocks, error: Floats) -> None:
    """The coarse layer's error on a stored sample."""
    model.gates.open(model.inputs, model.memory.x[slot], phi, slopes)
    for k in range(len(error)):
        error[k] = model.memory.y[slot, k] - model.kalman.output(k, phi)


@routine
def rehearse(model: "AdaptiveState", noise: float) -> None:
    """Learn a random stored sample again: the gates, and unless `noise` is 0 the weights."""
    kalman, n_blocks, slot = model.kalman, len(model.kalman.covariance), model.memory.draw()
    eagerness = max(2.0 * model.adaptivity - 1.0, 0.0) ** 4
    trust = 1.0 if model.memory.is_current(slot) else STALE
    if (model.time - model.memory.time[slot]) * eagerness > 300:
        return
    phi, pull, h = stack_lanes(n_blocks + 1), stack_lanes(n_blocks + 1), stack_lanes(n_blocks)
    slopes, error = stack_lanes(RIDGE_BLOCKS + len(model.gates.pivot)), stack(model.n_outputs)
    recall(model, slot, phi, slopes, error)
    rate = trust * max(1.0 / model.time, MISFIT_RATE)
    for b in range(n_blocks + 1):
        pull[b] = broadcast(0.0)
    for k in range(len(error)):
        model.misfit[k] += rate * (error[k] ** 2 + TINY**2 - model.misfit[k])
        urge = error[k] / math.sqrt(model.misfit[k]) * flat(model.labels.inverse)[k]
        for b in range(n_blocks):
            pull[b] += urge * kalman.weight[k, b]
    if model.time > OPENING and not model.jump.age:
        pace = trust * (CALM_PACE + (1.0 - CALM_PACE) * model.freshness)
        model.gates.turn(model.inputs, model.memory.x[slot], phi, slopes, pull, pace)
    if noise:
        noise *= REHEARSAL_NOISE / trust * (1.0 + ROBUST * surprise_of(error, model.misfit))
        kalman.correct(h, error, kalman.project(phi, h) + noise)


@routine
def has_changed(
    model: "AdaptiveState", unit: int, phi: Blocks, y: Floats, error: Floats, variance: float
) -> bool:
    memory, slot = model.memory, model.memory.witness[unit]
    if model.time - memory.outdated < SETTLED or model.adaptivity == 0.0:
        return False
    if model.jump.test(model.kalman, phi, y, error, model.scatter, variance):
        return True
    if model.time & 3 or not memory.has_witness(unit) or model.time - memory.time[slot] < 100:
        return False
    old_phi, old_error = stack_lanes(len(phi)), stack(len(y))
    recall(model, slot, old_phi, stack_lanes(RIDGE_BLOCKS + len(model.gates.pivot)), old_error)
    return model.conflict.test(model.labels, error, old_error)


@routine
def learn_coarse(
    model: "AdaptiveState",
    unit: int,
    phi: Blocks,
    y: Floats,
    error: Floats,
    noise: float,
    gain: float,
) -> float:
    """Returns the error's variance, in units of the noise's."""
    kalman, h = model.kalman, stack_lanes(len(model.kalman.covariance))
    variance = kalman.project(phi, h)
    changed = has_changed(model, unit, phi, y, error, variance)
    robust = noise * (1.0 + ROBUST * surprise_of(error, model.scatter))
    spread = max(variance + robust, variance / gain)
    kalman.correct(h, error, spread)
    rate = max(1.0 / model.time, NOISE_RATE)
    for k in range(len(y)):
        model.scatter[k] += rate * (error[k] ** 2 + TINY**2 - model.scatter[k])
        error[k] *= 1.0 - variance / spread
    if changed:
        model.memory.outdated, model.freshness = model.time, 1.0
        model.conflict.evidence, model.jump.age = 0.0, 0
        model.n_changes += 1
        kalman.loosen(CHANGE_DRIFT)
    return 1.0 + variance / noise


@routine
def learn(
    model: "AdaptiveState",
    x: Blocks,
    labels: Blocks,
    phi: Blocks,
    coarse: Floats,
    local: Floats,
    active: np.ndarray,
    nearness: Blocks,
    u: Blocks,
    distance: float,
) -> None:
    """Learn from a sample, given everything that its prediction worked out."""
    fine, y, error = model.fine, flat(labels)[: model.n_outputs], stack(model.n_outputs)
    miss = stack(len(y))
    model.time += 1
    for k in range(len(y)):
        error[k] = y[k] - coarse[k]
        miss[k] = error[k] - local[k]
    surprise = surprise_of(miss, model.noise)
    nearest = active[0] if fine.count else 0
    stayed = model.time - fine.last_visit[nearest] <= 3
    eagerness = 2.0 * model.adaptivity
    noise = kalman_noise(model)
    gain = GAIN * (0.2 + 0.8 * eagerness) if stayed else 1.0
    inflation = learn_coarse(model, nearest, phi, y, error, noise, gain)
    rate = max(1.0 / model.time, NOISE_RATE)
    for k in range(len(y)):
        model.noise[k] += rate * (miss[k] ** 2 / inflation + TINY**2 - model.noise[k])
        error[k] -= local[k]
    gate = gates_from(nearness)
    for rank in range(N_ACTIVE):
        if gate[rank] > 0.01:
            weight = gate[rank] * (STAY_WEIGHT if stayed else 1.0)
            fine.correct(active[rank], u[rank], error, weight, FINE_GAIN if stayed else 0.5)
    unit = growth.settle(
        fine, model.memory, model.inputs, flat(x)[: model.n_inputs], nearest, distance, model.time
    )
    growth.visit(fine, unit, model.time, min(surprise / inflation, 10.0), model.memory.outdated)
    model.memory.offer(x, y, unit, model.time)
    stretch = rescale(model, x, labels, unit)
    if model.time & 7 == 2:
        growth.thin_out(fine, model.memory, model.inputs, 0.0)
    drift = DRIFT * (CALM_DRIFT + (1.0 - CALM_DRIFT) * model.freshness) * (0.01 + eagerness**3)
    model.kalman.loosen(drift + RESCALING_DRIFT * stretch)
    feature = model.time % len(model.kalman.prior)
    model.kalman.shrink(feature, model.labels, 0.0 if feature == CONSTANT else SPARSITY)
    rehearse(model, noise)
    for _ in range(int(N_EXTRA)):
        rehearse(model, 0.0)
    reweigh(model)
