"""Every model through every interface, at a small, a usual and a large size, beside its peers.

    python -m bench.interfaces [NAME ...]        only the models whose name contains a NAME

Cells are microseconds per sample, as median / p99.9 / maximum of 4,000 samples (the node: 1,000),
from the calmest of three turns: the one with the lowest p99.9. The command line is the time of a
whole process that replays those rows, start-up included. A model too slow for 4,000 rows a
second gets fewer. Learners have already grown on the start of their stream, and go on with it.

The machine's speed drifts by more than a Python call costs, so two columns compare mean times over
the same few milliseconds of rows, run in turns on the same state. "`out=` less loop" is the median
difference, with about two standard errors, and "Batch over loop" the median ratio.
"""

import sys
from contextlib import suppress

import numpy as np

import streamllm as sl
from bench import dlib_peer, doors, functions
from bench.node_rig import arm_stream
from bench.online_peers import PEERS
from bench.timing import SHARED, best_seconds, peers, print_table, score, tails

MAP_SIZES = ((3, 1, 16), (21, 7, 256), (200, 7, 2560))  # inputs, outputs, units
FUNCTION_SIZES = ((4, 50), (21, 500), (200, 2560))  # inputs, basis vectors
TRAINER_SIZES = ((4, 50), (21, 100), (200, 256))
WARM_UP, ROWS, PEER_ROWS = 20_000, 4000, 300
TURN_SECONDS = 1.0  # a slow model gets fewer rows
SLICE_SECONDS = 0.003
SINGLE = (doors.compiled_loop, doors.python_call_with_out, doors.python_call)


def map_stream(n_inputs, n_outputs):
    X, Y = arm_stream(WARM_UP + ROWS, n_joints=-(-n_inputs // 3))
    return X[:, :n_inputs].copy(), Y[:, :n_outputs].copy()


def classic(X, Y, n_units):
    model = sl.LLM(X.shape[1], Y.shape[1])
    model.init_centers(X[:: len(X) // n_units][:n_units], X.var(0) * X.shape[1] / 4)
    return model


MAPS = {
    "AdaptiveLLM": lambda X, Y, n_units: sl.AdaptiveLLM(X.shape[1], Y.shape[1], n_units),
    "LLM": classic,
}


def cases(wanted):
    """Name, size, model, X and Y, and dlib's C++ as a piece of work over PEER_ROWS rows."""
    for name in filter(wanted, MAPS):
        for size in MAP_SIZES:
            X, Y = map_stream(*size[:2])
            model = MAPS[name](X, Y, size[2])
            stride = 1 if name == "AdaptiveLLM" else 20  # an LLM does not grow
            model.train(X[:WARM_UP:stride], Y[:WARM_UP:stride])
            yield name, (*size[:2], model.n_units), model, X[WARM_UP:], Y[WARM_UP:], None
    for name in filter(wanted, functions.trainers(1, 1)):
        for size in TRAINER_SIZES:
            model, (X, Y) = functions.trainers(*size)[name](), functions.walk(2 * ROWS, size[0])
            Y = Y[:, : model.n_labels].copy()
            model.train(X[:ROWS], Y[:ROWS])
            rows = X[:PEER_ROWS], Y[:PEER_ROWS] if model.n_labels else None
            peer = dlib_peer.library() and dlib_peer.cpp_train(model, *rows)
            yield name, size, model, X[ROWS:], Y[ROWS:], peer
    for name in filter(wanted, functions.function_objects(*FUNCTION_SIZES[0])):
        if name.startswith("Decision,") and "radial" not in name:
            continue  # bench.functions compares the kernels
        for size in FUNCTION_SIZES:
            model, X = functions.function_objects(*size)[name](), functions.samples(ROWS, size[0])
            peer = dlib_peer.library() and dlib_peer.cpp_apply(model, X[:PEER_ROWS])
            yield name, size, model, X, X[:, :1], peer


def cell(*turns):
    calmest = min(map(tails, turns), key=lambda figures: figures[1])
    return " / ".join(f"{value:.0f}" if value >= 100 else f"{value:.3g}" for value in calmest)


def over_the_loop(model, X, Y, n_rows):
    """What a Python call with `out=` adds, in microseconds, and a batch's time as a share."""
    means = doors.compiled_mean, doors.python_mean, doors.batch
    loop, call, batch = doors.in_turns(means, model, X, Y, n_rows, n_turns=6)
    extra = (call - loop) * 1e6
    error = np.subtract(*np.percentile(extra, [75, 25])) / np.sqrt(extra.size)
    return f"{np.median(extra):.2f} ± {2 * error:.2f}", f"{np.median(batch / loop):.3f}"


def our_rows(wanted):
    for name, size, model, X, Y, peer in cases(wanted):
        each = doors.in_turns([doors.batch], model, X[:20], Y[:20], 20, n_turns=2)[0].min()
        X, Y = (rows[: int(TURN_SECONDS / each)] for rows in (X, Y))
        *single, batches = doors.in_turns((*SINGLE, doors.batch), model, X, Y, len(X), n_turns=3)
        yield [
            name,
            ", ".join(map(str, size)),
            *(cell(*seconds) for seconds in single),
            np.min(batches) * 1e6,
            *over_the_loop(model, X, Y, int(np.clip(SLICE_SECONDS / each, 10, 500))),
            cell(doors.node(model, X[:1000], Y[:1000])),
            doors.command_line(model, X, Y),
            best_seconds(peer, repeats=3)[0] / PEER_ROWS * 1e6 if peer else "",
        ]


def peer_rows():
    for name, new in PEERS.items():
        with suppress(ModuleNotFoundError):
            cells = []
            for *widths, n_units in MAP_SIZES:
                X, Y = (part[: 2 * PEER_ROWS] for part in map_stream(*widths))
                step = new((X - X.mean(0)) / X.std(0) / np.sqrt(X.shape[1]), Y, n_units)
                cells.append(
                    cell(doors.time_calls(step, [(t,) for t in range(len(X))])[PEER_ROWS:])
                )
            yield [name, *cells]
    if SHARED.exists():
        microseconds = score().yardstick() * 1e6
        icl = sum(peers()["icl_llm_time"]["21,7,256"].values())
        yield ["ICL's C++, recorded", "", icl * microseconds, ""]
        for name, key in (("LWPR", "lwpr"), ("I-SSGPR", "issgpr")):
            recorded = peers()["streams"]["kuka_lwr4"][key]["time"]
            yield [f"{name}, recorded on kuka_lwr4", "", recorded * microseconds, ""]


if __name__ == "__main__":
    header = ["Model", "Size", "Compiled loop", "Python, `out=`", "Python", "Batch, mean"]
    header += ["`out=` less loop", "Batch over loop", "Node"]
    print_table(
        [*header, "Command line, s", "dlib C++, mean"],
        our_rows(lambda name: any(part in name for part in sys.argv[1:] or [""])),
    )
    if not sys.argv[1:]:
        print_table(["Peer", *(", ".join(map(str, size)) for size in MAP_SIZES)], peer_rows())
