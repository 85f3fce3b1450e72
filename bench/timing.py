"""Clocks, tables and the recorded peers, for every benchmark."""

import importlib.util
import json
import time
from functools import cache
from pathlib import Path

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

SHARED = Path(__file__).parents[2] / "shared"


def best_seconds(*works, repeats=7):
    """The shortest run of each piece of work. They take turns, so that all see the same machine."""
    times = np.empty((repeats + 1, len(works)))
    for row in times:
        for column, work in enumerate(works):
            start = time.perf_counter()
            work()
            row[column] = time.perf_counter() - start
    return times[1:].min(0)


@intrinsic
def now(typing):
    """CLOCK_MONOTONIC in nanoseconds, for timing single steps inside a compiled loop."""

    def lower(context, builder, signature, args):
        word = ir.IntType(64)
        moment = cgutils.alloca_once(builder, word, size=2)
        kind = ir.FunctionType(ir.IntType(32), [ir.IntType(32), word.as_pointer()])
        clock = cgutils.get_or_insert_function(builder.module, kind, "clock_gettime")
        builder.call(clock, [ir.IntType(32)(time.CLOCK_MONOTONIC), moment])
        seconds, nanoseconds = (builder.load(builder.gep(moment, [word(i)])) for i in (0, 1))
        return builder.add(builder.mul(seconds, word(10**9)), nanoseconds)

    return numba.int64(), lower


def tails(seconds):
    """The median, the 99.9th percentile and the maximum, in microseconds."""
    return np.percentile(np.asarray(seconds) * 1e6, [50, 99.9, 100])


def print_table(header, rows):
    """Markdown, with floats to three digits."""

    def cell(value):
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        return str(value)

    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(cell, row)) + " |", flush=True)
    print()


def shared(name):
    """A file of the recordings and peers' figures that lie beside the checkout, or exit."""
    if not (SHARED / name).exists():
        print(f"skipped: this benchmark needs ../shared/{name}, which is not there")
        raise SystemExit(0)
    return SHARED / name


@cache
def peers():
    """The peers' recorded errors, and their times as multiples of `score().yardstick()`."""
    return json.loads(shared("peers.json").read_text())


@cache
def score():
    """The module that defines the error protocols and the yardstick."""
    spec = importlib.util.spec_from_file_location("score", shared("score.py"))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
