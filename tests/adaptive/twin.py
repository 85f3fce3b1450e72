"""`AdaptiveLLM` in plain NumPy, from docs/adaptive.md: its map, and its step of learning."""

from types import SimpleNamespace

import numpy as np

from streamllm.compiled.adaptive import (
    errors,
    features,
    lasso,
    odometer,
    placement,
    regimes,
    rmsprop,
    store,
    trainer,
)
from streamllm.compiled.adaptive.arithmetic import SHORT
from streamllm.compiled.adaptive.map import KNOWN


def unpack(model):
    """Copies of what a step reads and writes, without their padding."""
    record, state = model.to_record(), model.state
    function, n, m = record["function"], model.n_inputs, model.n_outputs
    t, count, size = state.trainer, model.n_units, function["weight"].shape[1]
    lower = np.tril(t.kalman.lower_half()[:size, :size])

    def merged(blocks, length):
        return np.asarray(blocks).reshape(*blocks.shape[:-2], -1)[..., :length]

    sides = function.pop("inputs"), function.pop("labels")
    fields = function | {name: np.r_[sides[0][name], sides[1][name]] for name in sides[0]}
    fields |= {name: merged(v, m) for name, v in t.errors.export().items() if name != "usual"}
    fields |= {name: v for name, v in state.store.export().items() if name != "rows"}
    fields |= {
        "rows": np.c_[record["samples"]["x"], record["samples"]["y"]],
        "P": lower + np.tril(lower, -1).T,
        "prior": merged(t.kalman.prior, size),
        "power": merged(t.rmsprop.power, None),
        "visits": merged(t.placement.visits, count),
        "roughness": merged(t.placement.roughness, count),
        "moments": merged(t.placement.moments, m),
        "cursor": t.placement.cursor,
        "gradient": merged(t.test.gradient, m),
        "conflict": merged(t.test.usual, m),
        "quiet": t.test.quiet,
        "S": merged(t.regimes.weight, size),
        "G": merged(t.regimes.gain, m),
        "end": t.regimes.end,
        "now": t.time,
        "experience": t.experience,
    }
    fields = {k: np.array(v) if isinstance(v, np.ndarray) else v for k, v in fields.items()}
    return SimpleNamespace(**fields, n=n, m=m, adaptivity=model.adaptivity)


def coarse_features(s, x):
    """phi, z, and the arguments of the ridges and of the switches."""
    mean, spread = s.mean[: s.n], s.spread[: s.n]
    z = np.clip((x - mean) / spread, -s.extent, s.extent)
    pivot = mean * np.clip(abs(mean) / spread / 2 - s.extent / 4, 0, 1)
    across, u = s.direction @ z + s.bias, s.sharpness * ((x - pivot) / spread - s.threshold)
    return (
        np.r_[np.exp(-(across**2) / 2) * (across**2 < 60), 1, z, u / np.sqrt(1 + u**2)],
        z,
        across,
        u,
    )


def distances(s, x):
    return ((x - s.center) / s.spread[: s.n]) ** 2 @ s.relevance


def gates(s, x):
    g = np.maximum(1 - distances(s, x) / s.radius**2, 0) ** 3
    return g / (1 + g.sum())


def apply(s, x):
    """Within the bounds."""
    return s.weight @ coarse_features(s, x)[0] + s.shrinkage * (gates(s, x) @ s.offset)


def kalman_step(s, phi, error, noise):
    h = s.P @ phi
    s.weight += np.outer(error, h) / (phi @ h + noise)
    s.P -= np.outer(h, h) / (phi @ h + noise)


def note_gradient(s, side, error, level):
    e = np.clip(error / s.usual, -errors.SPIKE, errors.SPIKE)
    s.gradient[side] += SHORT * (np.array([e, e * level]) - s.gradient[side])
    return e


def level_of(s, output):
    return np.clip((output - s.mean[s.n :]) / s.spread[s.n :], -s.extent, s.extent)


def clipped(s, error):
    return np.clip(error, -errors.SPIKE * s.usual, errors.SPIKE * s.usual)


def learn(s, row, hidden_noise, travel):
    """Learn one sample, the mean of some rows."""
    x, y, weight = row[: s.n], row[s.n :], travel / odometer.INDEPENDENT
    s.now, s.experience = s.now + 1, s.experience + travel
    newness = travel / s.experience
    rate = np.clip(newness / trainer.RECENT, 1 / store.N_SLOTS, 1)
    s.usual = np.sqrt(s.misfit) + errors.RESOLUTION * s.spread[s.n :]
    in_spreads = np.minimum(s.usual / s.spread[s.n :], 1).mean()
    s.R = in_spreads * (1 + (trainer.YOUNG / (s.experience + odometer.INDEPENDENT)) ** 3)
    phi, g = coarse_features(s, x)[0], gates(s, x)
    visits, blend = g @ s.visits, g @ s.offset
    pace = trainer.CALM + (1 - trainer.CALM) / (1 + visits / trainer.FAMILIAR) ** 2
    pace *= min(in_spreads / trainer.CLOSE_FIT, 1)

    error, certainty = y - s.weight @ phi, s.R / (s.R + phi @ s.P @ phi)
    note_gradient(s, regimes.NEW, error, level_of(s, y - error))
    kalman_step(s, phi, error, s.R * (1 + np.mean((error / s.usual / errors.SPIKE) ** 2)))

    miss = clipped(s, error - s.shrinkage * blend)
    square = certainty * miss**2 + clipped(s, hidden_noise) ** 2
    surprise = np.minimum(square / s.variance, errors.SPIKE**2).mean()
    s.variance += rate * (square - s.variance)
    s.shared = np.maximum(s.shared + rate * (certainty * miss * s.last - s.shared), 0)
    s.last, rest = miss, certainty * clipped(s, error - blend)
    s.moments += rate * (np.array([blend**2, blend * (blend + rest)]) - s.moments)
    s.shrinkage = np.clip(s.moments[1] / (s.moments[0] + 1e-200), 0, 1)
    s.visits += weight * g
    s.roughness += weight * g * (surprise - 1 - s.roughness)
    s.offset += weight**2 * np.outer(g, rest)
    gap = distances(s, x).min()
    offer(s, row, settle(s, x, blend, visits, weight))

    rehearse(s, pace, rate)
    simplify(s)
    look_for_change(s, rate, gap < max(KNOWN, s.radius) ** 2)
    share = trainer.DRIFT * pace * (0.01 + (2 * s.adaptivity) ** 3)
    s.P += np.diag(share * (s.prior - np.diag(s.P)))

    reach = max(trainer.YOUNG / s.experience, SHORT) * (s.high - s.low)
    row = np.clip(row, s.low - reach, s.high + reach)
    spread = np.maximum(s.spread, abs(row - s.mean) / 2)
    s.experience *= max(1 - trainer.AGING * np.mean(1 - s.spread / spread), 0)
    s.low, s.high = np.minimum(s.low, row), np.maximum(s.high, row)
    s.mean, s.spread = s.mean + newness * (row - s.mean), spread


def settle(s, x, blend, visits, weight):
    """The sample's unit, which may be a new one or one that moves here."""
    d, is_full = distances(s, x), len(s.center) == len(s.share)
    if d.min() <= (placement.SPACING * s.radius) ** 2:
        s.radius = max(s.radius * (1 - weight * placement.RADIUS_RATE / (1 + 9 * is_full)), 0.01)
        return d.argmin()
    if not is_full:
        s.center, s.offset = np.r_[s.center, [x]], np.r_[s.offset, [blend]]
        s.visits, s.roughness = np.r_[s.visits, visits], np.r_[s.roughness, 0]
        return len(d)
    s.cursor = unit = (s.cursor + 1) % len(d)
    others = np.where(np.arange(len(d)) == unit, np.inf, distances(s, s.center[unit]))
    if others.min() >= placement.SPACING * d.min():
        s.radius *= 1 + placement.RADIUS_RATE
        return d.argmin()
    heir = others.argmin()
    s.owner[s.owner == unit] = heir
    s.share[[heir, unit]] = s.share[heir] + s.share[unit], 0
    s.center[unit], s.offset[unit], s.visits[unit], s.roughness[unit] = x, blend, visits, 0
    return unit


def draw(s):
    s.seed = s.seed * 48_271 % (2**31 - 1)
    return s.seed * s.count // 2**31


def offer(s, row, unit):
    if s.count < store.N_SLOTS:
        slot, s.count, s.rows = s.count, s.count + 1, np.r_[s.rows, [row]]
    else:
        loser = s.owner[slot := draw(s)]
        spare = s.share[loser] - (loser != unit)
        if spare < store.TURNOVER * s.share[unit]:
            return
        s.share[loser] -= 1
    s.share[unit] += 1
    s.rows[slot], s.owner[slot], s.time[slot], s.priority[slot] = row, unit, s.now, 1


def rehearse(s, pace, rate):
    slot = max(draw(s), draw(s), key=s.priority.__getitem__)
    phi, z, across, u = coarse_features(s, s.rows[slot, : s.n])
    error, level = s.rows[slot, s.n :] - s.weight @ phi, level_of(s, s.weight @ phi)
    age = (s.now - s.time[slot]) * max(2 * s.adaptivity - 1, 0) ** 4 / trainer.HORIZON
    trust = 1 / (1 + age**3)
    if n_changes := (s.time[slot] < s.end).sum():
        S, G = s.S[n_changes - 1], s.G[n_changes - 1]
        fresh = regimes.SETTLING / (s.now - s.end[0] + regimes.SETTLING)
        step = regimes.CORRECTION_PRIOR * s.prior * phi
        step[features.CONSTANT] = 1
        error, trust = error + S @ phi + G * level, trust * (1 - fresh)
        size = fresh * error / (step @ phi + level**2)
        S -= fresh * regimes.CORRECTION_DECAY * S + np.outer(size, step)
        G -= fresh * regimes.CORRECTION_DECAY * G + size * level
    squares = np.mean((error / s.usual) ** 2)
    s.priority[slot] = trust * squares
    s.misfit += trust * rate * (clipped(s, error) ** 2 - s.misfit)

    pull = note_gradient(s, regimes.STORED, error, level) / s.spread[s.n :] @ s.weight
    gradient = (pull * phi)[: len(across)] * -across
    s.power += SHORT * (gradient**2 - s.power)
    size = pace * trust * rmsprop.LEARNING_RATE
    step = size / np.sqrt(s.n) * gradient / np.sqrt(s.power + 1e-100)
    s.bias += step
    s.direction += np.outer(step, z) - size * rmsprop.WEIGHT_DECAY * s.direction
    push = size / np.sqrt(s.n * s.power.mean()) * pull[-s.n :] * (1 + u**2) ** -1.5
    push = np.clip(push, -0.1, 0.1)
    s.sharpness *= 1 + np.clip(rmsprop.SHARPNESS_RATE * push * u, -0.1, 0.1)
    s.sharpness = np.clip(s.sharpness, 1, rmsprop.SHARPEST)
    kalman_step(s, phi, error, s.R * (1 + squares / errors.SPIKE**2) / trust)


def simplify(s):
    i = s.now // 2 % len(s.prior)
    if s.now % 2 == 0 and i != features.CONSTANT:
        size = abs(s.weight[:, i]) / s.spread[s.n :]
        noise = (size + lasso.SMALL_WEIGHT) / (lasso.SPARSITY * s.R)
        s.weight -= np.outer(s.weight[:, i] / (noise + s.P[i, i]), s.P[i])
        if i >= len(s.prior) - s.n and s.experience > trainer.YOUNG:
            blunting = lasso.BLUNTING / (1 + (size.max() / lasso.SMALL_WEIGHT) ** 4)
            s.sharpness[i - len(s.prior)] *= 1 - blunting
    if s.now % 32 == 3:
        lean = s.power @ s.direction**2
        target = placement.EVEN / s.n + (1 - placement.EVEN) * lean / lean.sum()
        s.relevance += 0.02 * (target - s.relevance)


def look_for_change(s, rate, is_known):
    conflict = np.maximum(-(s.gradient[0] * s.gradient[1]).sum(0), 0)
    size = (conflict / (s.conflict + regimes.LEAST_CONFLICT)).sum()
    s.conflict += rate * (conflict - s.conflict)
    found = is_known and not s.quiet and size > regimes.ALARM * np.sqrt(s.m)
    s.quiet = regimes.SETTLING if found or not is_known else max(s.quiet - 1, 0)
    if found and s.adaptivity:
        s.S, s.G, s.end = np.r_[0 * s.S[:1], s.S[:-1]], np.r_[0 * s.G[:1], s.G[:-1]], s.end[:-1]
        s.end, s.visits = np.r_[s.now, s.end], 0 * s.visits
