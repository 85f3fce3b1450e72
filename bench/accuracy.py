"""AdaptiveLLM's defaults beside tuned peers, on real recordings: python -m bench.accuracy

Errors are MSE / var(y), averaged over the outputs.

next     each row is predicted and then learned; the first 5% is not scored
late     the same, but each label arrives 99 rows later
frozen   the first 80% is learned, and the rest predicted without learning
covered  the share of labels within 2 std of the prediction, under `next`

The peers' errors are recorded ones. They had standardised data and, except river's tree, for each
stream the best of 9 to 16 settings. Their times are recorded as multiples of a fixed piece of
arithmetic, which is timed here in turn with `replay`, constructor included. Tails are of single
steps in a compiled loop: of each step's shortest time in five equal runs, and raw, with the
system's interruptions.
"""

import numba
import numpy as np

import streamllm as sl
from bench.timing import best_seconds, now, peers, print_table, score, tails
from streamllm import compiled

PEERS = {"lwpr": "LWPR", "issgpr": "I-SSGPR", "icl_llm": "ICL's LLM", "linear_rls": "linear RLS"}
PEERS |= {"river_tree": "river's tree", "last_label": "last label"}


@numba.njit
def watch(state, X, Y):
    """Each step's seconds, and each label's miss in std."""
    seconds, misses = np.empty(len(X)), np.empty(Y.shape)
    out, std = np.empty(Y.shape[1]), np.empty(Y.shape[1])
    for t in range(len(X)):
        compiled.std(state, X[t], std)
        start = now()
        compiled.step(state, X[t], Y[t], out)
        seconds[t] = (now() - start) * 1e-9
        misses[t] = np.abs(Y[t] - out) / std
    return seconds, misses


def new(X, Y):
    return sl.AdaptiveLLM(X.shape[1], Y.shape[1])


def coverage(X, Y):
    return float((watch(new(X, Y).state, X, Y)[1][len(X) // 20 :] <= 2).mean())


def stream_rows(streams, errors):
    for name, ours in errors.items():
        theirs = {label: peers()["streams"][name][key]["error"] for key, label in PEERS.items()}
        for p, protocol in enumerate(score().PROTOCOLS):
            best = min(theirs, key=lambda label, p=p: theirs[label][p])
            shown = (theirs[label][p] for label in ("LWPR", "I-SSGPR", "last label"))
            covered = f"{coverage(*streams[name]):.1%}" if protocol == "next" else ""
            yield name, protocol, ours[p], *shown, f"{theirs[best][p]:.3g} ({best})", covered


def cost(X, Y):
    """Of a step, in yardsticks."""
    seconds = best_seconds(lambda: new(X, Y).replay(X, Y), repeats=5)[0]
    return seconds / len(X) / score().yardstick()


def ratio_rows(streams, errors):
    costs, mean = {name: cost(*stream) for name, stream in streams.items()}, score().geometric_mean
    for key, label in PEERS.items():
        theirs = {name: peers()["streams"][name][key] for name in streams}
        ratios = mean([np.divide(errors[name], theirs[name]["error"]) for name in streams])
        yield label, *ratios, float(mean([theirs[name]["time"] / costs[name] for name in streams]))


def tail_rows(streams):
    for name, (X, Y) in streams.items():
        runs = np.array([watch(new(X, Y).state, X, Y)[0] for _ in range(5)])
        yield name, *tails(runs.min(0)), *tails(runs)[1:]


def main():
    streams = score().load_streams()
    errors = {name: score().errors(sl.AdaptiveLLM, *stream) for name, stream in streams.items()}
    header = ["stream", "protocol", "AdaptiveLLM", "LWPR", "I-SSGPR", "last label", "best peer"]
    print_table([*header, "covered"], stream_rows(streams, errors))
    header = ["our error over that of", *score().PROTOCOLS, "our speed over its"]
    print_table(header, ratio_rows(streams, errors))
    print_table(
        ["cross function, inputs", "AdaptiveLLM", "LWPR as in its example", "LWPR tuned"],
        (
            (width, score().cross_error(sl.AdaptiveLLM, int(width)), lwpr["example"], lwpr["tuned"])
            for width, lwpr in peers()["cross"].items()
        ),
    )
    print_table(["step, us", "median", "p99.9", "max", "raw p99.9", "raw max"], tail_rows(streams))


if __name__ == "__main__":
    main()
