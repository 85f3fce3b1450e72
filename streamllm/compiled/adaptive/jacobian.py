"""The derivative of each layer by x, through its gates and the scaling."""

from streamllm.compiled.adaptive.arithmetic import pad
from streamllm.compiled.adaptive.fine import FADE, FALL, N_ACTIVE, Fine, gates_from
from streamllm.compiled.adaptive.gates import EXTENT, LINEAR, N_RIDGES, RIDGE_BLOCKS, Gates
from streamllm.compiled.adaptive.kalman import Kalman
from streamllm.compiled.adaptive.scale import Scale
from streamllm.compiled.protocol import Floats
from streamllm.compiled.runtime import routine, stack, stack_ints, stack_lanes
from streamllm.compiled.runtime.lanes import broadcast, maximum, total
from streamllm.compiled.runtime.views import flat
from streamllm.compiled.vectors import dot


@routine
def coarse_slopes(gates: Gates, kalman: Kalman, scale: Scale, x: Floats, out: Floats) -> None:
    """out = W d phi / d x"""
    lanes, phi = stack_lanes(len(gates.pivot)), stack_lanes(kalman.n_blocks() + 1)
    slopes = stack_lanes(gates.n_slope_blocks())
    pad(x, lanes)
    gates.open(scale, flat(lanes), phi, slopes)
    for j in range(len(x)):
        inside = abs(flat(phi)[LINEAR + j]) < EXTENT
        of_switch = flat(gates.sharpness)[j] * flat(slopes)[N_RIDGES + j]
        for k in range(len(out)):
            weight, of_ridges = kalman.weight[k], broadcast(0.0)
            for b in range(RIDGE_BLOCKS):
                of_ridges += weight[b] * slopes[b] * gates.tilt[j, b]
            by_z = total(of_ridges) + flat(weight)[LINEAR + j] if inside else 0.0
            by_switch = of_switch * flat(weight)[LINEAR + len(x) + j]
            out[k, j] = (by_z + by_switch) * flat(scale.inverse)[j]


@routine
def add_fine_slopes(fine: Fine, scale: Scale, x: Floats, out: Floats) -> None:
    """out += sum_i (g_i A_i + (f_i - f) d g_i / d x) / (FADE + sum g), f_i being unit i's value."""
    active, nearness = stack_ints(N_ACTIVE + 1), stack_lanes(1)
    u, f = stack_lanes((N_ACTIVE + 1, len(fine.relevance))), stack(len(out))
    rise = stack((N_ACTIVE + 1, len(x)))  # of exp(-FALL d), by x / spread
    fine.activate(scale, x, active, nearness)
    fine.blend(scale, x, active, nearness, u, f)
    gate, near = gates_from(nearness), nearness[0]
    mass = FADE + total(maximum(near - near[N_ACTIVE], 0.0))
    for rank in range(N_ACTIVE + 1):
        for j in range(len(x)):
            rise[rank, j] = 0.0
        if near[rank] > 0.0:
            fine.offset_from(active[rank], scale, x, u[rank])
            steepness = -2.0 * FALL * near[rank] * flat(fine.precision)[active[rank]]
            for j in range(len(x)):
                rise[rank, j] = steepness * flat(fine.relevance)[j] * flat(u[rank])[j]
    for rank in range(N_ACTIVE):
        for k in range(len(out) if near[rank] > 0.0 else 0):
            terms = fine.terms[active[rank], k]
            excess = (total(dot(terms, u[rank])) - f[k]) / mass
            for j in range(len(x)):
                by_z = gate[rank] * flat(terms)[j] + excess * (rise[rank, j] - rise[N_ACTIVE, j])
                out[k, j] += by_z * flat(scale.inverse)[j]
