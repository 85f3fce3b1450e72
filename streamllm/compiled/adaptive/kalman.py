"""How the coarse layer's weights W learn: by a Kalman filter with one covariance P for all outputs.

P is in units of each output's variance, so nothing here depends on the labels' scale.
"""

import math

import numpy as np

from streamllm.compiled.adaptive.arithmetic import flush
from streamllm.compiled.adaptive.features import N_RIDGES
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, inline, routine, stack_lanes
from streamllm.compiled.runtime.blocks import lane_zeros, to_blocks
from streamllm.compiled.runtime.lanes import WIDTH, broadcast, total, totals
from streamllm.compiled.runtime.views import flat, unpacked
from streamllm.compiled.vectors import clear, dot

# The constant and the linear part each have a prior variance of 1, and the others have these.
RIDGE_PRIOR = 7.6
SWITCH_PRIOR = 0.39


@inline
def start(row: int) -> int:
    """Where a row of tiles begins. Tile b of it holds P[8 row + r, 8 b : 8 b + 8] at r."""
    return row * (row + 1) >> 1


class Kalman(State):
    covariance: Blocks  # P's lower half in tiles of 8 by 8: (tiles, 8)
    prior: Blocks  # the diagonal that P starts from, and never passes

    def __init__(self, n_inputs: int) -> None:
        counts = [N_RIDGES, 1, n_inputs, n_inputs]
        shares = np.divide([RIDGE_PRIOR, 1.0, 1.0, SWITCH_PRIOR], counts)
        prior = to_blocks(np.repeat(shares, counts))
        n_tiles = len(prior) * (len(prior) + 1) // 2
        super().__init__(covariance=lane_zeros(n_tiles, WIDTH), prior=prior)

    def lower_half(self) -> Floats:
        """P's tiles as one matrix, which is 0 above the tiles of its diagonal."""
        n = len(self.prior)
        matrix = np.zeros((n, n, WIDTH, WIDTH))
        matrix[np.tril_indices(n)] = self.covariance
        return matrix.swapaxes(1, 2).reshape(n * WIDTH, n * WIDTH)

    @inline
    def begin(self) -> None:
        for tile in range(len(self.covariance)):
            clear(self.covariance[tile])
        self.add_process_noise(1.0)

    @inline
    def add_process_noise(self, share: float) -> None:
        """Each variance goes `share` of the way to its prior, so P cannot wind up."""
        for row in range(len(self.prior)):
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
        for row in range(1, len(h)):  # Each other tile also stands for its mirror image.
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
    def update_weights(self, weight: Blocks, h: Blocks, error: Blocks, variance: float) -> None:
        """W += e h^T / s, where s is the error's variance. Leaves h / sqrt(s) in h."""
        root = 1.0 / math.sqrt(variance)
        for b in range(len(h)):
            h[b] *= root
            part = h[b]
            for k in range(len(weight)):
                weight[k, b] += root * flat(error)[k] * part

    @routine
    def update_covariance(self, g: Blocks, h: Blocks) -> None:
        """P -= g g^T + h h^T: a step's two samples in one pass."""
        for row in range(len(h) - 1, -1, -1):  # `project` left the end in the cache.
            tiles, g_row, h_row = self.covariance[start(row) :], unpacked(g)[row], unpacked(h)[row]
            for b in range(row + 1):
                g_part, h_part = g[b], h[b]
                for r in range(WIDTH):
                    tiles[b, r] = tiles[b, r] - g_part * g_row[r] - h_part * h_row[r]

    @inline
    def read_column(self, i: int, column: Blocks) -> None:
        """Also clears what has decayed to nothing in it, before that turns denormal and slow."""
        home, lane = i >> 3, i & 7
        tiles = self.covariance[start(home) :]
        for b in range(home + 1):
            column[b] = tiles[b, lane] = flush(tiles[b, lane])
        for row in range(home + 1, len(column)):
            tile, part = unpacked(self.covariance)[start(row) + home], unpacked(column)[row]
            for r in range(WIDTH):
                part[r] = tile[r, lane]
