"""The coarse layer's weights W, f = W phi: a Kalman filter with one covariance P for all outputs.

P is in units of each output's variance, so nothing here depends on the labels' scale.
"""

import math

import numpy as np

from streamllm.compiled.adaptive.gates import CONSTANT, N_RIDGES, flush
from streamllm.compiled.adaptive.scale import TINY, Scale, blocks_for
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, inline, routine, stack_lanes
from streamllm.compiled.runtime.blocks import lane_zeros
from streamllm.compiled.runtime.lanes import WIDTH, broadcast, total
from streamllm.compiled.runtime.views import flat, unpacked
from streamllm.compiled.vectors import clear, dot

# The prior variance of the output that each kind of feature stands for.
RIDGE_PRIOR = 12.0
CONSTANT_PRIOR = 1.0
LINEAR_PRIOR = 0.7
SWITCH_PRIOR = 0.5
SPARSITY = 1.0
SMALL_WEIGHT = 0.03  # in spreads of the label: below it, the pull towards 0 is proportional


class Kalman(State):
    weight: Blocks  # W: (outputs, feature blocks)
    covariance: Blocks  # P: (feature blocks, features); [b, i] is used from i = 8 b on
    prior: Floats  # the diagonal that P starts from, and never passes

    def __init__(self, n_inputs: int, n_outputs: int) -> None:
        counts = [N_RIDGES, 1, n_inputs, n_inputs]
        shares = np.divide([RIDGE_PRIOR, CONSTANT_PRIOR, LINEAR_PRIOR, SWITCH_PRIOR], counts)
        n_blocks = blocks_for(sum(counts))
        super().__init__(
            weight=lane_zeros(n_outputs, n_blocks),
            covariance=lane_zeros(n_blocks, n_blocks * WIDTH),
            prior=np.repeat(shares, counts),
        )

    @routine
    def begin(self, y: Floats) -> None:
        for b in range(len(self.covariance)):
            clear(self.covariance[b])
        for k in range(len(y)):
            clear(self.weight[k])
            flat(self.weight[k])[CONSTANT] = y[k]
        self.loosen(1.0)

    @routine
    def loosen(self, share: float) -> None:
        """Process noise that cannot wind up: each variance goes `share` of the way to its prior."""
        covariance = unpacked(self.covariance)
        for i in range(len(self.prior)):
            at = (i >> 3, i, i & 7)
            covariance[at] += share * (self.prior[i] - covariance[at])

    @routine
    def project(self, phi: Blocks, h: Blocks) -> float:
        """h = P phi. Returns phi^T P phi, the variance of the prediction."""
        n_blocks, scalars = len(self.covariance), flat(phi)
        for b in range(n_blocks):
            panel, even, odd = self.covariance[b], broadcast(0.0), broadcast(0.0)
            for i in range(WIDTH * b, WIDTH * n_blocks, 2):
                even += panel[i] * scalars[i]
                odd += panel[i + 1] * scalars[i + 1]
            h[b] = even + odd
        for i in range(WIDTH, WIDTH * n_blocks, 4):  # the half that is stored as its mirror image
            s0 = s1 = s2 = s3 = broadcast(0.0)
            for b in range(i >> 3):
                panel = self.covariance[b]
                s0 += panel[i] * phi[b]
                s1 += panel[i + 1] * phi[b]
                s2 += panel[i + 2] * phi[b]
                s3 += panel[i + 3] * phi[b]
            for r, part in enumerate((s0, s1, s2, s3)):
                flat(h)[i + r] += total(part)
        return max(total(dot(h, phi)), 0.0)

    @routine
    def correct(self, h: Blocks, error: Floats, variance: float) -> None:
        """W += e h^T / s and P -= h h^T / s, where s is the error's variance."""
        n_blocks, root = len(self.covariance), 1.0 / math.sqrt(variance)
        for b in range(n_blocks):
            h[b] *= root
        for b in range(n_blocks):
            panel, column = self.covariance[b], h[b]
            for first in range(WIDTH * b, WIDTH * n_blocks, WIDTH):
                for r in range(WIDTH):
                    panel[first + r] -= column * flat(h)[first + r]
            for k in range(len(error)):
                self.weight[k, b] += column * (root * error[k])

    @routine
    def shrink(self, i: int, labels: Scale, strength: float) -> None:
        """Observe that feature i's weights are 0, the more firmly the smaller each is.

        This is a lasso for each output by itself, which the shared P could not express: a joint's
        friction depends on its own speed, and not on the others'.
        """
        column, home = stack_lanes(len(self.covariance)), i >> 3
        for b in range(home + 1):
            column[b] = self.covariance[b, i] = flush(self.covariance[b, i])
        for j in range(WIDTH * (home + 1), WIDTH * len(column)):
            flat(column)[j] = unpacked(self.covariance)[home, j, i & 7]
        for k in range(len(self.weight)):
            w = flat(self.weight[k])[i]
            noise = abs(w) * flat(labels.inverse)[k] + SMALL_WEIGHT
            step = w * strength / (noise + strength * flat(column)[i])
            if abs(w) < TINY:
                flat(self.weight[k])[i] = step = 0.0
            for b in range(len(column)):
                self.weight[k, b] -= column[b] * step

    @inline
    def output(self, k: int, phi: Blocks) -> float:
        return total(dot(self.weight[k], phi))
