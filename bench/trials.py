"""AdaptiveLLM's defaults in an ordinary day of a control loop: python -m bench.trials

Each trial shows one kind of trouble on a simulated plant, and yields (what, figure, limit). The
table has the worst figure of five seeds. The tests run each trial, also with other arguments.
"""

import numpy as np

import streamllm as sl
from bench import arm
from bench.plants import crank, crank_torque, pick_and_place, sensed, sines, track
from bench.timing import print_table

NOISE = 0.05
PROBE = crank(80, 50, start=700.0)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def miss(model, X=PROBE, payload=0.0):
    return rms(model.apply(X) - crank_torque(X, payload))


def teach(model, X, seed, payload=0.0):
    model.train(X, sensed(crank_torque(X, payload), NOISE, seed))
    return model


def delay(seed, rates=(100, 1000, 4000), lag=0.02, bandwidth=15.0):
    """The torque arrives late, so a map that chases its labels would ring."""
    for hz in rates:
        desired = sines(10, hz)
        noise = sensed(np.zeros((len(desired), 2)), 1.0, seed)
        loop = desired, np.zeros(len(desired)), noise, hz, bandwidth, lag, np.inf
        peaks = [abs(track(state, *loop)).max() for state in (sl.AdaptiveLLM(3, 1).state, None)]
        yield f"peak error over that without learning, {hz} Hz", peaks[0] / peaks[1], 0.8


def payloads(seed, hz=1000, masses=(0.0, 1.0, 2.5)):
    """Payloads come and go. The rival is an observer with the same time constant."""
    desired, mass = pick_and_place(40, hz, masses, seed)
    loop = desired, mass, sensed(np.zeros((len(mass), 2)), 1.0, seed), hz, 20.0, 0.0
    ours = track(sl.AdaptiveLLM(3, 1, dt=1 / hz).state, *loop, np.inf)
    theirs = track(None, *loop, 0.02)
    yield "error over a disturbance observer's", rms(ours[20 * hz :]) / rms(theirs[20 * hz :]), 1.0


def rest(seed, hz=1000, seconds=30, idle=0):
    """The brakes hold one pose, so the label is 0. `idle` more inputs are only ever noise."""

    def widened(X):
        return np.c_[X, sensed(np.zeros((len(X), idle)), 1e-3, [seed, len(X)])]

    model = teach(sl.AdaptiveLLM(2 + idle, 1), widened(crank(60, hz)), seed)
    elsewhere = widened(PROBE[(abs(PROBE - [0.3, 0.0]) > 0.5).all(1)])
    before = miss(model, elsewhere)
    parked = sensed(np.tile([0.3, 0.0], (seconds * hz, 1)), [2e-5, 2e-3], seed)
    model.train(widened(parked), np.zeros(len(parked)))
    yield "error elsewhere after a pause, over before", miss(model, elsewhere) / before, 2.0
    errors = sensed(crank_torque(elsewhere), NOISE, seed) - model.apply(elsewhere)
    yield (
        "share outside 2 std after it",
        float(np.mean(abs(errors) > 2 * model.std(elsewhere))),
        0.12,
    )


def glitch(seed, hz=1000, seconds=0.5, value=4000.0, leap=100.0):
    """A sensor fails for a moment, twenty seconds before the end."""
    X = crank(50, hz)
    clean = np.c_[X, sensed(crank_torque(X), NOISE, seed)]
    start, n = 30 * hz, round(seconds * hz)
    fading = np.exp(-np.arange(n) / (0.01 * hz))
    faults = {
        "no fault": (np.s_[:0], 0.0),
        "a stuck input": (np.s_[start : start + n, 1], value),
        "a filtered spike": (np.s_[start : start + n, 1], X[start : start + n, 1] + value * fading),
        "a filtered leap": (np.s_[start : start + n, 0], leap * (1 - fading)),
        "a stuck label": (np.s_[start : start + n, 2], value),
        "garbage in all signals": (np.s_[start : start + n], sensed(np.zeros((n, 3)), value, seed)),
        "five bad first rows": (np.s_[:5, ::2], value),
        "a bad first tenth of a second": (np.s_[: hz // 10, ::2], value),
    }
    for fault, (where, values) in faults.items():
        rows, model = clean.copy(), sl.AdaptiveLLM(2, 1)
        rows[where] = values
        model.train(rows[:, :2], rows[:, 2])
        # A model that takes far ground for known has had its range stretched.
        trace = miss(model) if model.novelty([[0.0, 20.0], [20.0, 0.0]]).min() > 1 else np.inf
        yield f"error after {fault}, over the noise", trace / NOISE, 1.5


def pulses(seed, width=4, period=300):
    """A valve opens for a few rows at a time. What keeps coming back is no glitch."""
    t = np.arange(60 * period)
    X = np.c_[np.cos(t / 250), sensed(3.0 * (t % period > period - 1 - width), 0.005, seed)]
    model = sl.AdaptiveLLM(2, 1)
    model.train(X, sensed(X @ [1.0, 20.0], NOISE, seed + 1))
    yield "error within a pulse, as a share of it", abs(model.apply([0.0, 3.0])[0] / 60 - 1), 0.02


def changes(seed, hz=1000, payload=2.5, pace=8.0):
    """A payload that stays, and then faster motion, get into the map."""
    model = teach(sl.AdaptiveLLM(2, 1), crank(60, hz), seed)
    teach(model, crank(10, hz, 60.0), seed + 1, payload)
    effect = rms(crank_torque(PROBE, payload) - crank_torque(PROBE))
    yield "share of a payload missed after 10 s", miss(model, PROBE, payload) / effect, 0.15
    teach(model, crank(10, hz, 70.0, pace), seed + 2, payload)
    fast = crank(10, 500, 300.0, pace)
    share = miss(model, fast, payload) / rms(crank_torque(fast, payload))
    yield "relative error after 10 s of faster motion", share, 0.03


def returns(seed):
    """Four arms pick up 1 kg, put it down and pick it up again. Labels are late."""
    t, errors = np.arange(18_000), 0.0
    for each in range(4 * seed, 4 * seed + 4):
        X, Y = arm.record(arm.motion(len(t), each, True), (t >= 8_000) & (t // 4_000 != 3), each)
        errors += (((sl.AdaptiveLLM(18, 6).replay(X, Y, 99) - Y) / Y.std(0)) ** 2).mean(1)
    first, second = (errors[start:][99:1_500].mean() for start in (8_000, 16_000))
    yield "error as a payload returns, over that at its first coming", second / first, 1.0


def drag(speed, command, wind):
    return -0.1 * abs(speed - wind) * (speed - wind) - 0.15 * command


def slopes(seed, n_rows=10_000, wind=2.0):
    """An optimiser needs the derivative of the drag, and not that of the noise."""
    speed = np.sin(np.arange(n_rows)[:, None] * [0.012, 0.0205]) @ [3.8, 1.2]
    X, model = np.c_[speed, sensed(np.zeros(n_rows), 3.0, seed)], sl.AdaptiveLLM(2, 1)
    model.train(X, sensed(drag(*X.T, wind), 0.2, seed + 1))
    line = np.c_[np.linspace(-3, 3, 2_000), np.zeros(2_000)]
    wrong = model.jacobian(line)[:, 0, 0] + 0.2 * abs(line[:, 0] - wind)
    yield "worst error of a slope of up to 1", float(abs(wrong).max()), 0.3


def gust(seed, hz=50, winds=(2.0, -1.5)):
    """Under feedback the command nearly follows from the speed. Then the wind shifts."""
    model, speed, worst = sl.AdaptiveLLM(2, 1), 0.0, 0.0
    omega, size = np.array([1.2, 2.05]), np.array([3.8, 1.2])
    for step, noise in enumerate(sensed(np.zeros((45 * hz, 2)), [0.01, 0.2], seed)):
        t = step / hz
        command = size * omega @ np.cos(omega * t) + 8 * (size @ np.sin(omega * t) - speed)
        x, force = [speed + noise[0], command], drag(speed, command, winds[t > 30])
        worst = max(worst, abs(model.jacobian(x)[0, 1] + 0.15) * (t > 20))
        model.train(x, force + noise[1])
        speed += (command + force) / hz
    yield "worst error of the slope by a command whose gain is 1", worst, 0.5


def contacts(seed, hz=500, push=1.5):
    """Twenty like pushes, each 2 s in 6, under `learn_within`."""
    X, t = crank(180, hz), np.arange(180 * hz) / hz
    Y = sensed(crank_torque(X)[:, 0], NOISE, seed) + push * ((t >= 60) & (t % 6 >= 4))
    residual = Y - sl.AdaptiveLLM(2, 1, dt=1 / hz, learn_within=5).replay(X, Y)[:, 0]
    seconds = residual[60 * hz :].reshape(20, 6, hz).mean(2) / push
    yield "largest share of a push that is learned away", float(1 - seconds[:, 4:].min()), 0.2
    yield (
        "largest residual between pushes, as a share of one",
        float(abs(seconds[:, :4]).max()),
        0.1,
    )


def error_bars(seed):
    """An arm stops learning, and goes on along a path that never repeats."""
    X, Y = arm.record(arm.motion(12_000, seed), seed=seed)
    model = sl.AdaptiveLLM(18, 6)
    model.train(X[:9_000], Y[:9_000])
    errors, std = (Y - model.apply(X))[9_000:], model.std(X[9_000:])
    yield "share outside 2 std once learning stops", float(np.mean(abs(errors) > 2 * std)), 0.15
    yield "std over the error there", rms(std / Y.std(0)) / rms(errors / Y.std(0)), 2.5


TRIALS = delay, payloads, rest, glitch, pulses, changes, returns, slopes, gust, contacts, error_bars


def worst_rows(n_seeds):
    for trial in TRIALS:
        for rows in zip(*map(trial, range(n_seeds)), strict=True):
            yield trial.__name__, *max(rows)


if __name__ == "__main__":
    print_table(["trial", "what", "figure", "limit"], worst_rows(5))
