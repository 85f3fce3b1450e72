"""The trials of bench/trials.py, also at other rates, delays and sizes."""

import pytest

from bench import trials

VARIED = [
    *((trial, {}) for trial in trials.TRIALS),
    (trials.delay, {"rates": (200, 2000), "lag": 0.01, "bandwidth": 25.0}),
    (trials.payloads, {"hz": 500, "masses": (0.0, 2.0)}),
    (trials.rest, {"hz": 100, "seconds": 600}),
    (trials.rest, {"idle": 3}),
    (trials.glitch, {"hz": 100, "seconds": 1.0, "value": -300.0}),
    (trials.glitch, {"hz": 4000, "value": 1e12, "leap": 1000.0}),
    pytest.param(
        trials.glitch,
        {"hz": 4000},
        marks=pytest.mark.xfail(reason="a filtered leap in steps of under a range can creep in"),
    ),
    (trials.pulses, {"width": 1, "period": 1000}),
    (trials.changes, {"hz": 250, "payload": -2.0, "pace": 3.0}),
    (trials.slopes, {"n_rows": 60_000, "wind": -1.0}),
    (trials.gust, {"hz": 200, "winds": (-1.0, 1.0)}),
    (trials.contacts, {"hz": 100, "push": -20.0}),
]


@pytest.mark.parametrize(("trial", "arguments"), VARIED, ids=lambda v: getattr(v, "__name__", ""))
def test_every_figure_is_within_its_limit(trial, arguments):
    rows = list(trial(0, **arguments))
    assert rows
    assert not [row for row in rows if not row[1] <= row[2]]
