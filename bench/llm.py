"""`LLM` in a user's compiled loop, beside ICL's C++ class.

Each figure is the best of seven passes over 2,000 uniform samples. ICL's times were recorded as
multiples of a yardstick computation, which is timed again here to carry them to this machine.
"""

import numpy as np

import streamllm as sl
from bench.loops import apply_all, train_all
from bench.timing import best_seconds, peers, print_table, score

ROWS = 2000


def measure(size, yardstick):
    n_inputs, n_outputs, n_units = map(int, size.split(","))
    rng = np.random.default_rng(0)
    X, Y = rng.uniform(size=(ROWS, n_inputs)), rng.uniform(size=(ROWS, n_outputs))
    state = sl.LLM(n_inputs, n_outputs, n_units, [(0, 1)] * n_inputs, variance=0.1).state
    out = np.empty(n_outputs)
    ours = best_seconds(lambda: apply_all(state, X, out), lambda: train_all(state, X, Y)) / ROWS
    row = [size.replace(",", ", ")]
    for call, seconds in zip(("apply", "train"), ours, strict=True):
        icl = peers()["icl_llm_time"][size][call] * yardstick
        row += [seconds * 1e6, icl * 1e6, f"{icl / seconds:.1f}x"]
    return row


if __name__ == "__main__":
    yardstick = min(score().yardstick() for _ in range(5))
    print(f"yardstick {yardstick * 1e6:.2f} us\n")
    print_table(
        ["Inputs, outputs, units", "apply, us", "ICL", "Speed-up", "train, us", "ICL", "Speed-up"],
        (measure(size, yardstick) for size in peers()["icl_llm_time"]),
    )
