"""The online trainers. Each is an ordinary linear estimator in the span's coordinates z."""

import math

from streamllm.compiled.functions.matrices import combine, flush, inner, scale
from streamllm.compiled.functions.objects import distance, expansion
from streamllm.compiled.functions.span import NUGGET, SpanState
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import inline, routine, stack_lanes
from streamllm.compiled.runtime.lanes import WIDTH, broadcast, total
from streamllm.compiled.runtime.views import unpacked
from streamllm.compiled.status import LARGEST

AT_ITSELF, IN_FEATURE_SPACE = True, False


class KernelRLSState(SpanState):
    """Recursive least squares for y = w . z. What the span leaves unexplained counts as noise."""

    ridge: float
    covariance: Blocks  # P, of w. It starts as the identity.

    @routine
    def predict(self, x: Floats, out: Floats) -> None:
        out[0] = expansion(self.kernel, self.basis, self.alpha[: self.n_used()], x)

    @routine
    def learn(self, x: Floats, y: Floats, flags: int) -> None:
        n = self.n_blocks()
        k, z, gain, w = stack_lanes(n), stack_lanes(n), stack_lanes(n), self.w[:n]
        own = self.kernel.diagonal(x)
        unexplained = self.project(x, own, k, z)
        if unexplained < 0.0:
            return
        if self.forgetting > 0.0:
            self.forget(w)
        self.times(self.covariance, z, gain)
        error, noise = min(max(y[0] - inner(z, w), -LARGEST), LARGEST), self.ridge + NUGGET * own
        admitted = self.is_novel(own, unexplained)
        if admitted and self.n_slots >= self.budget:
            benefit = error * unexplained / (noise + unexplained + abs(inner(z, gain)))
            admitted = benefit * benefit > self.weakest(AT_ITSELF)[1]
        if admitted:
            unexplained = self.admit(x, own, k, z)
            combine(gain, 1.0, self.direction, inner(z, self.direction))
        uncertainty = inner(z, gain)
        if uncertainty > 0.0:
            spread = math.sqrt(noise + unexplained + uncertainty)
            scale(gain, 1.0 / spread)
            combine(w, 1.0, gain, error / spread)
            self.add_outer(self.covariance, -1.0, gain, gain)
        self.times(self.to_alpha, w, self.alpha[:n])
        if admitted:
            self.vacate(AT_ITSELF)
            if self.n_slots > self.budget:
                self.unlearn(self.direction, gain)

    @inline
    def forget(self, w: Blocks) -> None:
        """Fade towards the prior. Unlike a division of P, this cannot wind up at standstill."""
        kept = 1.0 - self.forgetting
        scale(w, math.sqrt(kept))
        for block in range(len(w)):
            rows = self.covariance[block]
            for j in range(self.n_slots):
                rows[j] = flush(kept * rows[j])
        for i in range(self.n_slots):
            unpacked(self.covariance)[i // WIDTH, i, i % WIDTH] += self.forgetting

    @inline
    def unlearn(self, u: Blocks, h: Blocks) -> None:
        """P <- (I - u u^T) P (I - u u^T) + u u^T, using `h` as scratch."""
        self.times(self.covariance, u, h)
        combine(h, 1.0, u, -0.5 * (inner(u, h) + 1.0))
        self.add_outer(self.covariance, -1.0, u, h)
        self.add_outer(self.covariance, -1.0, h, u)


class KernelCentroidState(SpanState):
    """The running mean of z."""

    n_samples: int
    neglected: float  # the share of the mean that fell outside the span since the last newcomer
    squared_norm: float

    @routine
    def predict(self, x: Floats, out: Floats) -> None:
        out[0] = distance(self, self.alpha[: self.n_used()], x)

    @routine
    def learn(self, x: Floats, y: Floats, flags: int) -> None:
        n = self.n_blocks()
        k, z, w, alpha = stack_lanes(n), stack_lanes(n), self.w[:n], self.alpha[:n]
        own = self.kernel.diagonal(x)
        unexplained = self.project(x, own, k, z)
        if unexplained < 0.0:
            return
        self.n_samples += 1
        weight = max(1.0 / self.n_samples, self.forgetting)
        admitted = self.is_novel(own, unexplained)
        if admitted and self.n_slots >= self.budget:
            # One sample seldom outweighs a basis vector, so a newcomer is also let in whenever
            # what was lost adds up to a quarter of an average one's share.
            self.neglected += weight * unexplained / own
            outweighs = weight * weight * unexplained > self.weakest(IN_FEATURE_SPACE)[1]
            admitted = outweighs or self.neglected * self.budget >= 0.25
        if admitted:
            self.neglected = 0.0
            self.admit(x, own, k, z)
        combine(w, 1.0 - weight, z, weight)
        self.times(self.to_alpha, w, alpha)
        if admitted:
            self.vacate(IN_FEATURE_SPACE)
        squares = broadcast(0.0)
        for block in range(n):
            squares += w[block] * w[block] - self.nugget[block] * alpha[block] * alpha[block]
        self.squared_norm = total(squares)
