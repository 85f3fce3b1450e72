"""How the coarse layer learns: from each new sample, and from one stored sample with it.

Rehearsal is what lets the gates, the scale and the weights keep moving without loss: whatever a
move breaks elsewhere, the stored samples soon repair.
"""

from typing import TYPE_CHECKING

from streamllm.compiled.adaptive.arithmetic import pad, surprise, track
from streamllm.compiled.adaptive.change import NEW, STORED
from streamllm.compiled.adaptive.gates import CONSTANT, EXTENT, LINEAR
from streamllm.compiled.adaptive.guard import OPENING
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import inline, stack_lanes
from streamllm.compiled.runtime.lanes import broadcast, minimum, sqrt, total
from streamllm.compiled.runtime.views import flat
from streamllm.compiled.vectors import clear, clip, dot

if TYPE_CHECKING:
    from streamllm.compiled.adaptive.state import AdaptiveState

NOISE = 1.5  # the filter's noise, for each unit of the misfit's root in spreads
ROBUST = 0.03  # and its rise with a sample's squared error, in usual ones
DRIFT = 4e-4  # process noise a step, as a share of the prior, on new ground
CALM_DRIFT = 0.05  # the share of that which is left on known ground
CALM_PACE = 0.1  # and the same for the gates' steps
RESCALING_DRIFT = 0.15  # for each share of the inputs' spread that is new
SPARSITY = 7.0  # the lasso's strength, for each unit of noise
CAUTION = 14.0  # its strength on the linear part at first, when one short path fits any slopes
MATURE = 500.0  # the samples' mass, for each input, at which half of that is left
CLOSE_FIT = 0.1  # below this noise the gates' steps shrink with it, or they would be the error
MISFIT_RATE = 1e-3  # of the running squared error on stored samples
SPIKE = 4.0  # an error is a spike beyond so many roots of the misfit,
SPIKE_FLOOR = 0.1  # plus this share of the label's spread
STALE = 0.7  # the weight of a sample from before a change
HORIZON = 300.0  # samples that are worth rehearsing at an adaptivity of 1
SETTLED = 200  # samples after the start or a change in which none is looked for
FIRST_TUG = 1000  # samples in which the usual strain is found


@inline
def filter_noise(model: "AdaptiveState") -> float:
    """The worse the layer can fit, the less it trusts each sample."""
    share = broadcast(0.0)
    for b in range(len(model.misfit)):
        share += minimum(sqrt(model.misfit[b]) * model.labels.inverse[b], 1.0)
    return NOISE * (total(share) / model.n_outputs + 0.01)


@inline
def oddness(error: Blocks, mean_square: Blocks, n_outputs: int) -> float:
    """The mean squared error, in usual ones."""
    return surprise(error, mean_square, 1e6) / n_outputs


@inline
def tame(model: "AdaptiveState", error: Blocks, factor: float) -> None:
    """Cut the spikes off `error`, and multiply it by `factor`."""
    for b in range(len(error)):
        limit = SPIKE * sqrt(model.misfit[b]) + SPIKE_FLOOR * model.labels.spread[b]
        error[b] = factor * clip(error[b], limit)


@inline
def level(model: "AdaptiveState", y: Floats, error: Blocks, f: Blocks) -> None:
    """f = the layer's output on a sample, in spreads from the labels' mean."""
    pad(y, f)
    for b in range(len(f)):
        f[b] = clip((f[b] - error[b] - model.labels.mean[b]) * model.labels.inverse[b], EXTENT)


@inline
def turn_gates(
    model: "AdaptiveState", slot: int, phi: Blocks, slopes: Blocks, error: Blocks, pace: float
) -> None:
    """Down the gradient of sum_k e_k^2 / (rms(e_k) spread_k), which is fair to every output."""
    urge, pull = stack_lanes(len(error)), stack_lanes(len(phi))
    for b in range(len(error)):
        urge[b] = clip(error[b] / sqrt(model.misfit[b]), 100.0) * model.labels.inverse[b]
    clear(pull)
    for k in range(model.n_outputs):
        part = flat(urge)[k]
        for b in range(model.kalman.n_blocks()):
            pull[b] += part * model.kalman.weight[k, b]
    pace *= CALM_PACE + (1.0 - CALM_PACE) * model.freshness
    model.gates.turn(model.inputs, model.memory.x[slot], phi, slopes, pull, pace)


@inline
def rehearse(model: "AdaptiveState", g: Blocks, noise: float) -> None:
    """Learn a stored sample, after the new one whose step P does not show yet, g g^T."""
    kalman, memory, slot = model.kalman, model.memory, model.memory.draw_needy()
    phi, h, error = stack_lanes(len(g) + 1), stack_lanes(len(g)), stack_lanes(len(model.misfit))
    slopes, f = stack_lanes(model.gates.n_slope_blocks()), stack_lanes(len(error))
    model.gates.open(model.inputs, memory.x[slot], phi, slopes)
    kalman.subtract(phi, memory.y[slot], error)
    level(model, memory.y[slot], error, f)
    then = memory.time[slot]
    age = (model.time - then) * max(2.0 * model.adaptivity - 1.0, 0.0) ** 4 / HORIZON
    trust = 1.0 / (1.0 + age * age * age)
    if then < model.eras.changed():
        model.eras.amend(then, model.time, kalman.prior, phi, flat(f), flat(error))
        trust *= STALE
    model.tug.feel(STORED, f, error, model.misfit)
    if model.time > OPENING and not model.jump.is_on_trial():  # which needs the gates at rest
        turn_gates(model, slot, phi, slopes, error, trust * min(noise / CLOSE_FIT, 1.0))
    overlap = total(dot(g, phi))
    variance = max(kalman.project(phi, h) - overlap * overlap, 0.0)
    for b in range(len(h)):
        h[b] -= overlap * g[b]
    odd = oddness(error, model.misfit, model.n_outputs)
    memory.need[slot] = trust * odd
    noise *= (1.0 + ROBUST * odd) / trust
    kalman.steer(h, error, variance + noise)
    kalman.tighten(g, h)
    tame(model, error, 1.0)
    track(model.misfit, error, trust * max(1.0 / model.time, MISFIT_RATE), 1.0)
    if model.time & 3 == 1:  # the coarse layer moves under units that are no longer visited
        tame(model, error, noise / (variance + noise))
        model.fine.review(memory.owner[slot], model.inputs, memory.x[slot], error, trust)


@inline
def has_changed(
    model: "AdaptiveState", phi: Blocks, y: Floats, error: Blocks, variance: float
) -> bool:
    f = stack_lanes(len(error))
    level(model, y, error, f)
    model.tug.feel(NEW, f, error, model.misfit)
    torn = model.tug.is_torn(model.labels, len(y), model.time) and model.time > FIRST_TUG
    if model.time - model.eras.changed() < SETTLED or model.adaptivity == 0.0:
        model.jump.age = 0
        return False
    leapt = model.jump.has_passed(model.kalman, phi, y, error, model.scatter, variance)
    return torn or (leapt and model.jump.is_material(model.misfit, model.labels))


@inline
def sparsity(model: "AdaptiveState", feature: int) -> float:
    """The lasso lets go of the linear part, which is what carries over to new ground."""
    if LINEAR <= feature < LINEAR + model.n_inputs:
        return CAUTION / (1.0 + (model.mass / (MATURE * model.n_inputs)) ** 4)
    return 0.0 if feature == CONSTANT else SPARSITY


@inline
def learn(model: "AdaptiveState", phi: Blocks, y: Floats, error: Blocks, gain: float) -> float:
    """Remove at most `gain` of `error`, and leave the rest in it.

    Returns the error's variance as a multiple of the noise's.
    """
    kalman, h, noise = model.kalman, stack_lanes(model.kalman.n_blocks()), filter_noise(model)
    variance = kalman.project(phi, h)
    changed = has_changed(model, phi, y, error, variance)
    robustness = 1.0 + ROBUST * oddness(error, model.scatter, len(y))
    expected = max(variance + noise * robustness, variance / gain)
    kalman.steer(h, error, expected)
    tame(model, error, 1.0)
    if not model.jump.is_on_trial():  # a leap is judged by what was usual before it
        track(model.scatter, error, model.error_rate(), 1.0)
    tame(model, error, 1.0 - variance / expected)
    rehearse(model, h, noise)
    if not model.time & 1:
        feature = (model.time >> 1) % (LINEAR + 2 * model.n_inputs)
        kalman.shrink(feature, model.labels, sparsity(model, feature) * noise)
    if changed:
        model.eras.close(model.time)
        model.tug.let_go()
        model.freshness = 1.0
    return 1.0 + variance / noise


@inline
def drift(model: "AdaptiveState", stretch: float) -> None:
    """Let the weights move, the more on new ground and as the inputs' scale stretches."""
    calm = CALM_DRIFT + (1.0 - CALM_DRIFT) * model.freshness
    eagerness = 0.01 + (2.0 * model.adaptivity) ** 3
    model.kalman.loosen(DRIFT * calm * eagerness + RESCALING_DRIFT * stretch)
