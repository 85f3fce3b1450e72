"""AdaptiveLLM's defaults beside tuned peers, on real recordings: python -m bench.accuracy

Errors are MSE / var(y), averaged over the outputs. Ours are geometric means over eight starting
rows, since learning is chaotic: one run's `frozen` is off by a tenth or more.

late     each row is predicted, and its label arrives 99 rows later; the first 5% is not scored
frozen   the first 80% is learned, and the rest predicted without learning
covered  the share of labels within 2 std of the prediction, in one run

The peers' errors are recorded ones. They had standardised data and, except river's tree, for each
stream the best of 9 to 16 settings. Their times are recorded as multiples of a fixed piece of
arithmetic, which is timed here in turn with `replay`, constructor included. Tails are of the single
steps that learn, in a compiled loop: of each step's shortest time in five equal runs, and raw, with
the system's interruptions.
"""

import numba
import numpy as np

import streamllm as sl
from bench.timing import best_seconds, now, peers, print_table, score, shared, tails
from streamllm import compiled

PEERS = {"lwpr": "LWPR", "issgpr": "I-SSGPR", "icl_llm": "ICL's LLM", "linear_rls": "linear RLS"}
PEERS |= {"river_tree": "river's tree", "last_label": "last label"}
LEFT_OUT = {"panda": "arms"}
LEFT_OUT |= dict.fromkeys(("crazyflie", "emps_inverse", "go2_legs", "pneumatic"), "plants")


@numba.njit
def watch(state, X, Y):
    """Each step's seconds, and whether it learned a sample."""
    seconds, learned, out = np.empty(len(X)), np.empty(len(X), np.bool_), np.empty(Y.shape[1])
    for t in range(len(X)):
        before, start = state.trainer.time, now()
        compiled.step(state, X[t], Y[t], out)
        seconds[t], learned[t] = (now() - start) * 1e-9, state.trainer.time > before
    return seconds, learned


def new(X, Y):
    return sl.AdaptiveLLM(X.shape[1], Y.shape[1])


def coverage(X, Y):
    """Under `late` and under `frozen`."""
    model, cut, covered = new(X, Y), len(X) * 4 // 5, []
    for t in range(99, cut):
        covered.append(abs(Y[t] - model.apply(X[t])) <= 2 * model.std(X[t]))
        model.train(X[t - 99], Y[t - 99])
    frozen = abs(Y[cut:] - model.apply(X[cut:])) <= 2 * model.std(X[cut:])
    return float(np.mean(covered[len(X) // 20 :])), float(frozen.mean())


def mean_errors(X, Y):
    runs = [score().errors(sl.AdaptiveLLM, X[start:], Y[start:]) for start in range(0, 64, 8)]
    return score().geometric_mean(runs)


def stream_rows(streams, errors):
    for name, ours in errors.items():
        theirs = {label: peers()["streams"][name][key]["error"] for key, label in PEERS.items()}
        for p, covered in enumerate(coverage(*streams[name]), 1):
            best = min(theirs, key=lambda label, p=p: theirs[label][p])
            shown = (theirs[label][p] for label in ("LWPR", "I-SSGPR", "last label"))
            peer = f"{theirs[best][p]:.3g} ({best})"
            yield name, score().PROTOCOLS[p], ours[p], *shown, peer, f"{covered:.0%}"


def left_out_rows():
    """Recordings that were left out of the search for the defaults."""
    for name, folder in LEFT_OUT.items():
        with np.load(shared(f"{folder}/{name}.npz")) as file:
            X, Y = file["x"][:30_000], file["y"][:30_000]
        yield name, *mean_errors(X, Y)[1:], *(f"{share:.0%}" for share in coverage(X, Y))


def cost(X, Y):
    """Of a step, in yardsticks."""
    seconds = best_seconds(lambda: new(X, Y).replay(X, Y), repeats=5)[0]
    return seconds / len(X) / score().yardstick()


def ratio_rows(streams, errors):
    costs, mean = {name: cost(*stream) for name, stream in streams.items()}, score().geometric_mean
    for key, label in PEERS.items():
        theirs = {name: peers()["streams"][name][key] for name in streams}
        ratios = mean([np.divide(errors[name], theirs[name]["error"]) for name in streams])
        yield (
            label,
            *ratios[1:],
            float(mean([theirs[name]["time"] / costs[name] for name in streams])),
        )


def tail_rows(streams):
    for name, (X, Y) in streams.items():
        seconds, learned = zip(*(watch(new(X, Y).state, X, Y) for _ in range(5)), strict=True)
        runs, mean = np.array(seconds)[:, learned[0]], 1e6 * np.min(seconds, 0).mean()
        yield name, f"{learned[0].mean():.0%}", mean, *tails(runs.min(0)), *tails(runs)[1:]


def main():
    streams = score().load_streams()
    errors = {name: mean_errors(*stream) for name, stream in streams.items()}
    header = ["stream", "protocol", "AdaptiveLLM", "LWPR", "I-SSGPR", "last label", "best peer"]
    print_table([*header, "covered"], stream_rows(streams, errors))
    header = ["our error over that of", *score().PROTOCOLS[1:], "our speed over its"]
    print_table(header, ratio_rows(streams, errors))
    print_table(
        ["cross function, inputs", "AdaptiveLLM", "LWPR as in its example", "LWPR tuned"],
        (
            (width, score().cross_error(sl.AdaptiveLLM, int(width)), lwpr["example"], lwpr["tuned"])
            for width, lwpr in peers()["cross"].items()
        ),
    )
    print_table(["left out", "late", "frozen", "covered, late", "covered, frozen"], left_out_rows())
    header = ["step, us", "rows that learn", "mean of all", "median", "p99.9", "max"]
    print_table([*header, "raw p99.9", "raw max"], tail_rows(streams))


if __name__ == "__main__":
    main()
