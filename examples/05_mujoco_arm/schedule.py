"""What the arm is asked to do, and what happens to it on the way."""

from dataclasses import dataclass

import numpy as np
from robot import HOME, N_JOINTS

PAYLOADS, PAYLOAD_SECONDS = (0.5, 2.0, 1.0), 5.0  # kg, in turn
PAUSES, PAUSE_SECONDS, RAMP_SECONDS = (0.29, 0.62), 2.0, 1.0  # their middles, as shares of the day
GLITCH, GLITCH_SECONDS, GLITCH_RADIANS, ELBOW = 0.87, 0.02, 50.0, 3


@dataclass
class Schedule:
    dt: float
    desired: np.ndarray  # (steps, 3, joints): q, qd and qdd
    payloads: dict[int, float]  # the kilograms held from each of these steps on
    braked: np.ndarray  # (steps,): whether the brakes are on and the drives off
    glitch: np.ndarray  # (steps, joints): what the encoders add to the angles


def plain(seconds, hz, seed):
    """Steady motion, with 2 kg picked up half-way."""
    t = np.arange(round(seconds * hz)) / hz
    braked, glitch = np.zeros(len(t), bool), np.zeros((len(t), N_JOINTS))
    return Schedule(1 / hz, path(t, 1 / hz, seed), {len(t) // 2: 2.0}, braked, glitch)


def day(seconds, hz, seed):
    """Three payloads in turn, two pauses with the brakes on, and an encoder glitch."""
    t = np.arange(round(seconds * hz)) / hz
    to_pause = np.abs(t[:, None] - seconds * np.array(PAUSES)).min(1) - PAUSE_SECONDS / 2
    pace = np.sin(np.pi / 2 * np.clip(to_pause / RAMP_SECONDS, 0, 1)) ** 2
    changes = range(0, len(t), round(PAYLOAD_SECONDS * hz))
    payloads = {step: PAYLOADS[turn % len(PAYLOADS)] for turn, step in enumerate(changes)}
    glitch = np.zeros((len(t), N_JOINTS))
    glitch[round(GLITCH * len(t)) :][: round(GLITCH_SECONDS * hz), ELBOW] = GLITCH_RADIANS
    return Schedule(1 / hz, path(pace.cumsum() / hz, 1 / hz, seed), payloads, pace == 0, glitch)


def path(clock, dt, seed):
    """From rest, on sines of unrelated periods. Where `clock` stands still, so does the arm."""
    rng, t = np.random.default_rng(seed), clock[:, None]
    q = np.zeros((len(t), N_JOINTS))
    for amplitude, low, high in ((0.45, 0.04, 0.1), (0.25, 0.15, 0.3), (0.08, 0.4, 0.7)):
        hertz, phase = rng.uniform(low, high, N_JOINTS), rng.uniform(0, 2 * np.pi, N_JOINTS)
        q += amplitude * np.sin(2 * np.pi * hertz * t + phase)
    q = HOME + q * np.tanh(t / 1.5) ** 3
    qd = np.gradient(q, dt, axis=0)
    return np.stack([q, qd, np.gradient(qd, dt, axis=0)], axis=1)
