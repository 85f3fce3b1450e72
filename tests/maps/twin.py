"""The Local Linear Map in plain NumPy, straight from its equations: the oracle for `LLM`."""

import numpy as np


class Twin:
    def __init__(self, llm):
        self.llm = llm  # for its settings alone
        self.c, self.w, self.A, self.V = (
            np.array([getattr(unit, part) for unit in llm.units])
            for part in ("center", "offset", "slope", "covariance")
        )

    def gates(self, x):
        u = x - self.c
        exponents = np.einsum("ij,ijk,ik->i", u, np.linalg.inv(self.V), u) / 2
        if not self.llm.softmax:
            return np.exp(-exponents)
        a = np.exp(exponents.min() - exponents)
        return a / a.sum()

    def blend(self, g, x):
        return g @ (self.w + np.einsum("ikj,ij->ik", self.A, x - self.c))

    def apply(self, x):
        return self.blend(self.gates(x), x)

    def train(self, x, y, flags):
        llm, g = self.llm, self.gates(x)
        dc = llm.epsilon_in * g[:, None] * (x - self.c) * bool(flags & 1)
        self.c = self.c + dc
        u = x - self.c
        if flags & 2:
            spread = u[:, :, None] * u[:, None, :]
            spread = spread if llm.covariance == "full" else spread * np.eye(len(x))
            self.V += llm.epsilon_sigma * g[:, None, None] * (spread - self.V)
        e = y - self.blend(g, x)
        if flags & 4:
            self.w += llm.epsilon_out * np.outer(g, e) + np.einsum("ikj,ij->ik", self.A, dc)
        if flags & 8:
            length = np.linalg.norm(u, axis=1)
            norm = np.maximum(length, llm.epsilon_a * length**2)
            norm = length**2 if llm.slope_norm == "squared" else norm
            self.A += llm.epsilon_a * np.einsum("i,k,ij->ikj", g / norm, e, u)
