"""Small simulated plants for bench/trials.py, in open and in closed loops."""

import math

import numba
import numpy as np

from streamllm import compiled

PLANT_HZ = 4000
FILTER_SECONDS = 0.01


def crank(seconds, hz, start=0.0, pace=1.0):
    """The angle and speed of a crank that never repeats its motion."""
    phase = pace * (start + np.arange(round(seconds * hz)) / hz)[:, None] * [0.9, 2.17]
    return np.c_[np.sin(phase) @ [1.1, 0.4], pace * np.cos(phase) @ [0.99, 0.868]]


def crank_torque(X, payload=0.0):
    """Of gravity, dry friction and viscous friction."""
    angle, speed = X[:, :1], X[:, 1:2]
    return (6.0 + payload) * np.cos(angle - 1.2) + np.tanh(15 * speed) + 0.6 * speed


def sensed(values, noise, seed):
    return values + np.random.default_rng(seed).normal(size=np.shape(values)) * noise


def sines(seconds, hz):
    """Rows of angle, speed and acceleration, from rest."""
    omega = np.array([1.4, 3.9])
    phase, size = np.arange(round(seconds * hz))[:, None] / hz * omega, np.array([0.55, 0.1])
    waves = 1 - np.cos(phase), omega * np.sin(phase), omega**2 * np.cos(phase)
    return np.stack(waves, 1) @ size


def pick_and_place(n_moves, hz, masses, seed):
    """The same rows for moves of 1.3 s with rests between, and the kilograms held in each."""
    rng, t = np.random.default_rng(seed), np.arange(round(1.6 * hz)) / hz
    goals = np.r_[0.0, (np.arange(n_moves) % 2 == 0) + rng.uniform(-0.1, 0.1, n_moves)]
    turn = 2 * np.pi * np.minimum(t / 1.3, 1.0)
    cycloid = np.c_[turn - np.sin(turn), (1 - np.cos(turn)) * 4.833, np.sin(turn) * 23.36]
    moves = np.diff(goals)[:, None, None] * cycloid / (2 * np.pi)
    moves[:, :, 0] += goals[:-1, None]
    held = np.take(masses, np.cumsum(rng.integers(1, len(masses), n_moves)), mode="wrap")
    changes = (np.arange(n_moves * len(t)) + len(t) // 10) // (2 * len(t))
    return moves.reshape(-1, 3), held[changes]


@numba.njit(cache=True)
def track(state, desired, mass, noise, hz, bandwidth, lag, observer_seconds):
    """The errors of a joint under PD control, whose torque arrives `lag` seconds late.

    The controller adds the map and any disturbance of `state`, unless that is None. It adds a plain
    disturbance observer unless `observer_seconds` is infinite.
    """
    late, dt, share = round(lag * hz), 1.0 / hz, min(1.0 / (hz * FILTER_SECONDS), 1.0)
    commands, errors = np.zeros(len(desired) + late), np.empty(len(desired))
    x, y, learned, estimate = np.zeros(3), np.zeros(1), np.zeros(1), np.zeros(1)
    angle = speed = smooth_command = 0.0
    for t, goal in enumerate(desired):
        q, qd = angle + 2e-5 * noise[t, 0], speed + 2e-3 * noise[t, 1]
        if state is not None:
            compiled.apply(state, goal, learned)
            compiled.disturbance(state, estimate)
        command = goal[2] + bandwidth * (bandwidth * (goal[0] - q) + 1.4 * (goal[1] - qd))
        commands[t + late] = command = min(max(command + learned[0] + estimate[0], -80.0), 80.0)
        x[2] = share * (qd - x[1]) / dt
        x[0], x[1] = x[0] + share * (q - x[0]), x[1] + dt * x[2]
        smooth_command += share * (command - smooth_command)
        y[0] = smooth_command - x[2]
        estimate[0] += min(dt / observer_seconds, 1.0) * (y[0] - estimate[0])
        if state is not None:
            compiled.train(state, x, y)
        errors[t] = goal[0] - angle
        for _ in range(PLANT_HZ // hz):
            load = 4 * math.sin(angle) + 4.5 * mass[t] * math.cos(angle)
            load += 1.2 * math.tanh(40 * speed) + 0.7 * speed
            speed += (commands[t] - load) / (1 + 0.2 * mass[t]) / PLANT_HZ
            angle += speed / PLANT_HZ
    return errors
