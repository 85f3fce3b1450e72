"""A new trainer for a map and its stored samples, where a snapshot's own is of another version."""

from streamllm.compiled.adaptive.odometer import INDEPENDENT
from streamllm.compiled.adaptive.state import AdaptiveState
from streamllm.compiled.adaptive.units import nearest
from streamllm.compiled.runtime import stack_lanes
from streamllm.compiled.runtime.routine import entry_point
from streamllm.compiled.vectors import clear


@entry_point
def rebuild(state: AdaptiveState, n_passes: int, unit_weight: float) -> int:
    """Go through the samples without changing the coarse layer. The units learn by `unit_weight`.

    The early passes settle the error statistics and the corrections. The last one fills P.
    """
    f, store, trainer, errors = state.map, state.store, state.trainer, state.trainer.errors
    first, kalman, regimes = f.n_input_blocks(), trainer.kalman, trainer.regimes
    h, zeros = stack_lanes(len(kalman.prior)), stack_lanes(len(kalman.prior))
    phi, near = stack_lanes(len(h) + 1), stack_lanes((2, f.units.n_blocks()))
    error, layers = stack_lanes(len(errors.usual)), stack_lanes((2, len(errors.usual)))
    clear(zeros)
    kalman.begin()
    state.odometer.begin(store.rows[0])
    trainer.experience = store.count * INDEPENDENT
    for turn in range(n_passes * store.count):
        slot = turn % store.count
        row, rate = store.rows[slot], 1.0 / (slot + 1)
        f.evaluate(row, phi, near, layers)
        trainer.update_noise(f)
        for b in range(len(error)):
            error[b], layers[0, b] = row[first + b] - layers[0, b], f.level(layers[0], b)
        if store.time[slot] < regimes.end[0]:
            regimes.amend(store.time[slot], regimes.end[0], kalman.prior, phi, layers[0], error)
        errors.note_stored(error, rate)
        for b in range(len(error)):
            error[b] = errors.clipped(error[b] - layers[1, b], b)
            errors.variance[b] = errors.shared[b] = errors.misfit[b]
        trainer.placement.fit(f.units, near[1], error, 1.0, unit_weight)
        if turn >= (n_passes - 1) * store.count:
            store.owner[slot] = unit = nearest(near[0])
            store.share[unit] += 1
            clear(error)
            kalman.update_weights(f.weight, h, error, kalman.project(phi, h) + trainer.noise)
            kalman.update_covariance(zeros, h)
    return 0
