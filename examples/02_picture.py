"""A picture learned from its pixels: position in, colour out. Needs the extra `plot`.

python examples/02_picture.py [PICTURE]     writes picture.png
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

import streamllm as sl


def sunset(size=128):
    down, across = np.mgrid[0 : 1 : size * 1j, 0 : 1 : size * 1j]
    picture = np.dstack([0.3 + 0.7 * down, 0.2 + 0.4 * down, 0.7 - 0.6 * down])
    picture[np.hypot(across - 0.65, down - 0.45) < 0.17] = 1.0, 0.9, 0.4
    picture[down > 0.7 + 0.1 * np.sin(7 * across)] = 0.1, 0.25, 0.15
    return picture


picture = np.array(Image.open(sys.argv[1]).convert("RGB")) / 255 if sys.argv[1:] else sunset()
height, width, _ = picture.shape
positions = np.indices((height, width)).reshape(2, -1).T / max(height, width)
colours = picture.reshape(-1, 3)

llm = sl.LLM(2, 3, n_units=400, ranges=[(0, high) for high in positions[-1]], variance=3e-4)
llm.epsilon_out, llm.epsilon_a = 0.1, 0.5

rng, seen = np.random.default_rng(0), 0
figure, axes = plt.subplots(1, 4, figsize=(12, 3.3), layout="constrained")
for ax, count in zip(axes, (3_000, 27_000, 270_000), strict=False):
    pixels, seen = rng.integers(len(positions), size=count), seen + count
    llm.train(positions[pixels], colours[pixels])
    ax.imshow(llm.apply(positions).clip(0, 1).reshape(picture.shape))
    ax.set_title(f"{seen:,} pixels")
axes[-1].imshow(picture)
axes[-1].set_title("original")
figure.savefig("picture.png")
print(f"RMS error: {np.sqrt(np.mean(llm.error(positions, colours) ** 2)):.3f}")
