"""How near the routines are to the core's limits, and whether any input slows them.

Limits: the fastest multiply-adds, and reads of an array of the model's size, that the same compiler
gets from this core. A routine's share is the larger of the two least times over its own time. Only
multiply-adds on the model's arrays count, not the exponentials.

Far inputs: the median step on samples moved by up to 1e90, or shrunk to denormal size, over the
median on ordinary ones. Gates that fade must reach 0 without passing through denormal numbers.
"""

import numba
import numpy as np

import streamllm as sl
from bench import doors, functions
from bench.interfaces import MAPS, WARM_UP, map_stream
from bench.timing import best_seconds, print_table
from streamllm.compiled.runtime.lanes import broadcast, total
from streamllm.compiled.runtime.state import aligned_copy
from streamllm.compiled.runtime.views import load


@numba.njit
def multiply_adds(n, x):
    """48 n of them, in independent chains."""
    a, b, c, d, e, f = (
        broadcast(x),
        broadcast(x + 1),
        broadcast(x + 2),
        broadcast(x + 3),
        broadcast(x + 4),
        broadcast(x + 5),
    )
    for _ in range(n):
        a, b, c, d, e, f = a * x + x, b * x + x, c * x + x, d * x + x, e * x + x, f * x + x
    return total(a + b + c + d + e + f)


@numba.njit
def reads(array, passes):
    a = b = c = d = broadcast(0.0)
    for _ in range(passes):
        for i in range(0, len(array) - 31, 32):
            a, b = a + load(array, i), b + load(array, i + 8)
            c, d = c + load(array, i + 16), d + load(array, i + 24)
    return total(a + b + c + d)


def share_rows():
    per_multiply_add = best_seconds(lambda: multiply_adds(10**6, 0.5))[0] / 48e6
    cases = []
    for n, m, units in ((21, 7, 64), (21, 7, 256), (200, 7, 2560)):
        model = sl.LLM(n, m, units, [(0, 1)] * n, variance=n / 100)
        cases.append((f"LLM {n}, {m}, {units}", model, units * n * (m + 2), units * n * (m + 2)))
    for n, basis in ((21, 500), (64, 2000), (200, 2560)):
        model = functions.function_objects(n, basis)["Decision, radial basis"]()
        cases.append((f"Radial basis {n}, {basis}", model, n * basis, n * basis))
    for name, model, n_floats, n_multiply_adds in cases:
        X, array = functions.samples(200, model.n_inputs), aligned_copy(np.ones(n_floats))
        works = lambda X=X, model=model: model.apply(X), lambda array=array: reads(array, 200)
        ours, reading = best_seconds(*works) / 200
        computing = n_multiply_adds * per_multiply_add
        share = f"{max(reading, computing) / ours:.0%}"
        yield [name, ours * 1e6, computing * 1e6, reading * 1e6, share]


def far_rows():
    X, Y = map_stream(21, 7)
    models = {name: new(X, Y, 256) for name, new in MAPS.items()}
    for model in models.values():
        model.train(X[:WARM_UP], Y[:WARM_UP])
    for name, new in functions.trainers(21, 100).items():
        models[name] = model = new()
        model.train(X[:2000], Y[:2000, : model.n_labels])
    models["DecisionFunction"] = functions.function_objects(21, 500)["Decision, radial basis"]()
    X = X[-300:]
    moved = [X + distance for distance in (*np.geomspace(1, 300, 40), 1e6, 1e90)]
    for name, model in models.items():
        labels = Y[-300:, : getattr(model, "n_labels", 0)].copy()
        ordinary, *others = (
            np.median(*doors.in_turns([doors.compiled_loop], model, rows, labels, 300, 3), 1).min()
            for rows in (X, X * 1e-310, *moved)
        )
        yield [name, ordinary * 1e6, max(others[1:]) / ordinary, others[0] / ordinary]


if __name__ == "__main__":
    print_table(["apply", "Ours, us", "Multiply-adds alone", "Reads alone", "Share"], share_rows())
    print_table(["Model", "Ordinary, us", "Slowest far, ratio", "Denormal x, ratio"], far_rows())
