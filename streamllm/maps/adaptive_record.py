"""An `AdaptiveState` to and from the function, samples and trainer of a snapshot.

The function and the samples are unpadded, and mean the same whatever the algorithm. The trainer is
internal. If its version is not ours, it is rebuilt from the other two.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numba.core import types

from streamllm import checks
from streamllm.compiled.adaptive.arithmetic import TINY
from streamllm.compiled.adaptive.errors import RESOLUTION
from streamllm.compiled.adaptive.features import EXTENT, LINEAR
from streamllm.compiled.adaptive.rebuild import rebuild
from streamllm.compiled.adaptive.regimes import N_REGIMES, SETTLING
from streamllm.compiled.adaptive.state import AdaptiveState
from streamllm.compiled.adaptive.units import VACANT
from streamllm.compiled.runtime.blocks import from_blocks, to_blocks
from streamllm.compiled.runtime.lanes import WIDTH
from streamllm.compiled.runtime.state import require_like

Record = Mapping[str, Any]

TRAINER_VERSION = 1  # Raise it whenever a field of the trainer changes its shape or meaning.
TRAINER = "guard", "odometer", "average", "store", "trainer", "elapsed", "widening", "disturbance"
COUNT = 2**62

# Samples within 1e100 keep each field within its range, and no value in it overflows a step.
OTHERS = -1e110, 1e110
RANGES = {
    name: bounds
    for bounds, names in {
        (0, 2): "relevance shrinkage floor travel",
        (
            0,
            COUNT,
        ): "time end quiet hold count cursor share visits experience priority n_changes",
        (0, 1e110): "spread usual jitter excursion evidence",
        (1e-9, 1e110): "elapsed widening",
        (0, 1e220): "misfit variance shared power",
        (-1e220, 1e220): "moments",
        (-1e3, 1e3): "threshold sharpness roughness gradient",
        (-1e50, 1e50): "direction bias",
        (1e-3, 1e4): "radius",
        (1, 2**31 - 2): "seed",
    }.items()
    for name in names.split()
}


def views(state: AdaptiveState) -> dict[str, Any]:
    """The arrays that a snapshot holds unpadded, as views into the state."""
    f, n, m = state.map, state.n_inputs, state.n_outputs
    first = len(f.features.sharpness) * WIDTH
    sides = {"inputs": slice(n), "labels": slice(first, first + m)}
    rows = merged(state.store.rows)[: state.store.count]
    names = "low", "high", "mean", "spread"
    function = {
        **{s: {k: merged(getattr(f.scale, k))[sides[s]] for k in names} for s in sides},
        "direction": merged(f.features.direction).T,
        "bias": merged(f.features.bias),
        "sharpness": merged(f.features.sharpness)[:n],
        "threshold": merged(f.features.threshold)[:n],
        "weight": merged(f.weight)[:, : LINEAR + 2 * n],
        "offset": merged(f.units.weight).T[: f.units.count],
        "relevance": f.units.relevance,
        "shrinkage": merged(f.units.shrinkage)[:m],
    }
    samples = {"x": rows[:, sides["inputs"]], "y": rows[:, sides["labels"]]}
    return {"function": function, "samples": samples}


def merged(blocks: Any) -> Any:
    """Blocks of lanes as one axis."""
    return np.asarray(blocks).reshape(*blocks.shape[:-2], -1)


def trainer_of(state: AdaptiveState) -> dict[str, Any]:
    exported = state.export()
    del exported["store"]["rows"], exported["trainer"]["kalman"]["prior"]
    del exported["trainer"]["adaptivity"]
    return {name: exported[name] for name in TRAINER}


def to_record(state: AdaptiveState) -> dict[str, Any]:
    record, units, regimes = views(state), state.map.units, state.trainer.regimes
    record["function"] |= {
        "center": from_blocks(units.center, units.count),
        "radius": units.radius,
        "extent": EXTENT,
    }
    record["samples"] |= {
        "regime": (state.store.time[: state.store.count, None] < regimes.end).sum(1),
        "learned": state.n_learned,
        "held_back": state.n_held,
        "changes": regimes.n_changes,
    }
    return record | {"trainer": {"version": TRAINER_VERSION, **trainer_of(state)}}


def restore(state: AdaptiveState, record: Record) -> None:
    """Fill a new state from a record, which is not trusted."""
    function, samples, trainer = record["function"], record["samples"], record["trainer"]
    units, store, scale = state.map.units, state.store, state.map.scale
    units.count = checks.whole_number("units", len(function["center"]), 0, units.capacity)
    store.count = checks.whole_number("samples", len(samples["x"]), 0, len(store.rows))
    state.n_learned = checks.whole_number("learned", samples["learned"], 0, COUNT)
    state.n_held = checks.whole_number("held_back", samples["held_back"], 0, COUNT)
    if len({bool(units.count), bool(store.count), bool(state.n_learned)}) > 1:
        raise ValueError("only some of its units, samples and counts are empty")
    if function["extent"] != EXTENT:
        raise ValueError(f"extent is {function['extent']!r}, but must be {EXTENT}")

    ours = views(state)
    ours["function"] |= {"center": np.empty((units.count, state.n_inputs)), "radius": np.empty(())}
    fill(ours, record)
    centers = to_blocks(ours["function"]["center"])
    units.center[: len(centers)], units.radius = centers, ours["function"]["radius"]
    units.vacancy.flat = np.where(np.arange(units.vacancy.size) < units.count, 0.0, VACANT)
    np.divide(1.0, scale.spread, out=scale.inverse, where=scale.spread > TINY)
    if (scale.low > scale.high).any():
        raise ValueError("a range ends before it starts")

    if trainer["version"] == TRAINER_VERSION:
        restore_trainer(state, trainer)
    elif store.count:
        rebuild_trainer(state, samples)


def fill(ours: Record, theirs: Record) -> None:
    """Copy in each array, once it is known to have the right type, shape and range."""
    for name, target in ours.items():
        if isinstance(target, Mapping):
            fill(target, theirs[name])
            continue
        value, (low, high) = theirs[name], RANGES.get(name, OTHERS)
        require_like(name, value, np.asarray(target).dtype, np.shape(target))
        if np.any((np.asarray(value) < low) | (np.asarray(value) > high)):
            raise ValueError(f"{name} is not within {low:g} to {high:g}")
        if isinstance(target, np.ndarray):
            target[...] = value
        else:
            ours[name] = value  # type: ignore[index]


def restore_trainer(state: AdaptiveState, record: Record) -> None:
    trainer, n_stored, whole = trainer_of(state), state.store.count, state.export()
    fill(trainer, record)
    trainer["store"]["rows"] = state.store.rows
    trainer["trainer"]["kalman"]["prior"] = state.trainer.kalman.prior
    trainer["trainer"]["adaptivity"] = state.trainer.adaptivity
    state.restore(whole | trainer)
    store, kalman = state.store, state.trainer.kalman
    owners = np.asarray(store.owner[:n_stored])
    if store.count != n_stored or not ((owners >= 0) & (owners < state.map.units.count)).all():
        raise ValueError("the trainer does not match the samples")
    if max(store.time.max(), state.trainer.regimes.end.max()) > state.trainer.time:
        raise ValueError("a time lies in the future")
    checks.number("noise", state.trainer.noise, RESOLUTION)
    covariance = kalman.lower_half()
    if (np.diag(covariance) > 1.001 * np.ravel(kalman.prior)).any():
        raise ValueError("a variance is above its prior")
    try:
        np.linalg.cholesky(covariance + 1e-9 * np.eye(len(covariance)))
    except np.linalg.LinAlgError:
        raise ValueError("the covariance is not positive") from None


def rebuild_trainer(state: AdaptiveState, samples: Record) -> None:
    """Each regime is given the same long time. Units that add nothing yet are fitted."""
    trainer, store, length = state.trainer, state.store, 10 * SETTLING
    require_like("regime", samples["regime"], np.int64, (store.count,))
    regime = np.clip(samples["regime"], 0, N_REGIMES)
    trainer.time = (N_REGIMES + 1) * length
    store.time[: store.count] = trainer.time - regime * length - 1
    trainer.regimes.end[:] = trainer.time - np.arange(1, N_REGIMES + 1) * length
    trainer.regimes.n_changes = checks.whole_number("changes", samples["changes"], 0, COUNT)
    run = rebuild.compile((state._numba_type_, types.int64, types.float64))
    run(state, 8, 0.0 if state.map.units.weight.any() else 0.5)
