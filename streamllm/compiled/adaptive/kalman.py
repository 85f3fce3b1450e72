"""The coarse layer's weights W, f = W phi: a Kalman filter with one covariance P for all outputs.

P is in units of each output's variance, so nothing here depends on the labels' scale.
"""

import math

import numpy as np

from streamllm.compiled.adaptive.arithmetic import TINY, flush
from streamllm.compiled.adaptive.gates import CONSTANT, N_RIDGES
from streamllm.compiled.adaptive.scale import Scale
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, inline, routine, stack_lanes
from streamllm.compiled.runtime.blocks import blocks_for, lane_zeros, to_blocks
from streamllm.compiled.runtime.lanes import WIDTH, broadcast, total, totals
from streamllm.compiled.runtime.views import flat, unpacked
from streamllm.compiled.vectors import clear, dot

# The prior variance of the output that each kind of feature stands for.
RIDGE_PRIOR = 8.0
CONSTANT_PRIOR = 0.3
LINEAR_PRIOR = 1.0
SWITCH_PRIOR = 0.4
SMALL_WEIGHT = 0.03  # in spreads of the label: below it, the pull towards 0 is proportional


@inline
def start(row: int) -> int:
    """Where a row of tiles begins. Tile b of it holds P[8 row + r, 8 b : 8 b + 8] at r."""
    return row * (row + 1) >> 1


class Kalman(State):
    weight: Blocks  # W: (outputs, feature blocks)
    covariance: Blocks  # P's lower half in tiles of 8 by 8: (tiles, 8)
    prior: Blocks  # the diagonal that P starts from, and never passes

    def __init__(self, n_inputs: int, n_outputs: int) -> None:
        counts = [N_RIDGES, 1, n_inputs, n_inputs]
        shares = np.divide([RIDGE_PRIOR, CONSTANT_PRIOR, LINEAR_PRIOR, SWITCH_PRIOR], counts)
        n_blocks = blocks_for(sum(counts))
        super().__init__(
            weight=lane_zeros(n_outputs, n_blocks),
            covariance=lane_zeros(n_blocks * (n_blocks + 1) // 2, WIDTH),
            prior=to_blocks(np.repeat(shares, counts)),
        )

    @inline
    def n_blocks(self) -> int:
        return self.weight.shape[1]

    @routine
    def begin(self, y: Floats) -> None:
        for tile in range(len(self.covariance)):
            clear(self.covariance[tile])
        for k in range(len(y)):
            clear(self.weight[k])
            flat(self.weight[k])[CONSTANT] = y[k]
        self.loosen(1.0)

    @inline
    def loosen(self, share: float) -> None:
        """Process noise that cannot wind up: each variance goes `share` of the way to its prior."""
        for row in range(self.n_blocks()):
            tile, prior = unpacked(self.covariance)[start(row) + row], unpacked(self.prior)[row]
            for r in range(WIDTH):
                tile[r, r] += share * (prior[r] - tile[r, r])

    @routine
    def project(self, phi: Blocks, h: Blocks) -> float:
        """h = P phi. Returns phi^T P phi, the variance of the prediction."""
        s = stack_lanes(WIDTH)
        for row in range(len(h)):
            tile, part = self.covariance[start(row) + row], broadcast(0.0)
            for r in range(WIDTH):
                part += tile[r] * unpacked(phi)[row, r]
            h[row] = part
        for row in range(1, len(h)):  # each other tile also stands for its mirror image
            tiles, p = self.covariance[start(row) :], unpacked(phi)[row]
            for r in range(0, WIDTH, 4):
                s0 = s1 = s2 = s3 = broadcast(0.0)
                for b in range(row):
                    t0, t1, t2, t3 = tiles[b, r], tiles[b, r + 1], tiles[b, r + 2], tiles[b, r + 3]
                    s0, s1 = s0 + t0 * phi[b], s1 + t1 * phi[b]
                    s2, s3 = s2 + t2 * phi[b], s3 + t3 * phi[b]
                    h[b] = h[b] + t0 * p[r] + t1 * p[r + 1] + t2 * p[r + 2] + t3 * p[r + 3]
                s[r], s[r + 1], s[r + 2], s[r + 3] = s0, s1, s2, s3
            h[row] += totals(s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7])
        return max(total(dot(h, phi)), 0.0)

    @inline
    def steer(self, h: Blocks, error: Blocks, variance: float) -> None:
        """W += e h^T / s, where s is the error's variance. Leaves h / sqrt(s) for `tighten`."""
        root = 1.0 / math.sqrt(variance)
        for b in range(len(h)):
            h[b] *= root
            part = h[b]
            for k in range(len(self.weight)):
                self.weight[k, b] += root * flat(error)[k] * part

    @routine
    def tighten(self, g: Blocks, h: Blocks) -> None:
        """P -= g g^T + h h^T: a step's two samples in one pass."""
        for row in range(len(h) - 1, -1, -1):  # from the end, which `project` left in the cache
            tiles, g_row, h_row = self.covariance[start(row) :], unpacked(g)[row], unpacked(h)[row]
            for b in range(row + 1):
                g_part, h_part = g[b], h[b]
                for r in range(WIDTH):
                    tiles[b, r] = tiles[b, r] - g_part * g_row[r] - h_part * h_row[r]

    @routine
    def shrink(self, i: int, labels: Scale, strength: float) -> None:
        """Observe that feature i's weights are 0, the more firmly the smaller each is.

        This is a lasso for each output by itself, which the shared P could not express: a joint's
        friction depends on its own speed, and not on the others'.
        """
        column, home, lane = stack_lanes(self.n_blocks()), i >> 3, i & 7
        tiles = self.covariance[start(home) :]
        for b in range(home + 1):
            column[b] = tiles[b, lane] = flush(tiles[b, lane])
        for row in range(home + 1, len(column)):
            tile, part = unpacked(self.covariance)[start(row) + home], unpacked(column)[row]
            for r in range(WIDTH):
                part[r] = tile[r, lane]
        for k in range(len(self.weight)):
            w = flat(self.weight[k])[i]
            noise = abs(w) * flat(labels.inverse)[k] + SMALL_WEIGHT
            step = w * strength / (noise + strength * flat(column)[i])
            if abs(w) < TINY:
                flat(self.weight[k])[i] = step = 0.0
            for b in range(len(column)):
                self.weight[k, b] -= column[b] * step

    @inline
    def subtract(self, phi: Blocks, y: Floats, error: Blocks) -> None:
        """error = y - W phi"""
        error[len(error) - 1] = broadcast(0.0)
        for k in range(len(y)):
            flat(error)[k] = y[k] - self.output(k, phi)

    @inline
    def output(self, k: int, phi: Blocks) -> float:
        return total(dot(self.weight[k], phi))
