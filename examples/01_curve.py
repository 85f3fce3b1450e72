"""A classic Local Linear Map: ten units learn a noisy 1-D curve. Needs the extra `plot`.

python examples/01_curve.py     writes curve.png
"""

import matplotlib.pyplot as plt
import numpy as np

import streamllm as sl


def curve(x):
    return np.sin(x / 8) * x / 20


rng = np.random.default_rng(0)
llm = sl.LLM(1, 1)
llm.init_centers(np.linspace(5, 95, 10), variance=25.0)
llm.epsilon_in, llm.epsilon_out = 0.001, 0.05

for _ in range(20_000):
    x = rng.uniform(0, 100)
    llm.train(x, curve(x) + rng.normal(0, 0.1))

grid = np.linspace(0, 100, 400)[:, None]
print(f"RMS error: {np.sqrt(np.mean(llm.error(grid, curve(grid)) ** 2)):.3f}")

plt.plot(grid, curve(grid), color="0.7", linewidth=4, label="curve")
plt.plot(grid, llm.apply(grid), label="Local Linear Map")
for unit in llm.units:
    reach = np.sqrt(unit.variance) * [-1, 1]
    plt.plot(unit.center + reach, unit.offset + unit.slope[0] * reach, "C1", linewidth=1)
plt.legend()
plt.savefig("curve.png")
