"""The demo's robot: three links in a vertical plane, with a point mass at the end of each."""

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.float64]

LENGTHS = np.array([0.4, 0.35, 0.2])  # m
MASSES = np.array([3.0, 2.0, 0.8])  # kg
GRAVITY = 9.81  # m/s^2
VISCOUS, COULOMB = 0.6, 0.5  # Nm s/rad, Nm
NOISE = 0.02  # Nm, of the torque sensors
AMPLITUDES = np.array([[0.6, 0.7, 0.8], [0.2, 0.3, 0.3]])  # rad: two sine waves for each joint
FREQUENCIES = np.array([[1.3, 1.9, 2.3], [2.9, 3.7, 4.3]])  # rad/s


def motion(t: Table) -> Table:
    """A row (q, qd, qdd) for each time. It never repeats."""
    a, w = AMPLITUDES, FREQUENCIES
    sin, cos = np.sin(w * t[:, None, None]), np.cos(w * t[:, None, None])
    return np.hstack([(a * sin).sum(1), (a * w * cos).sum(1), -(a * w**2 * sin).sum(1)])


def torques(states: Table, payload: float, rng: np.random.Generator) -> Table:
    """tau_j = sum over k >= j of (p_k - joint_j) x m_k (a_k + g), plus friction and noise.

    Points of the plane are complex numbers, so u x v = Im(conj(u) v).
    """
    q, qd, qdd = np.hsplit(states, 3)
    links = LENGTHS * np.exp(1j * q.cumsum(1))
    accelerations = (links * (1j * qdd.cumsum(1) - qd.cumsum(1) ** 2)).cumsum(1)
    forces = (MASSES + np.array([0, 0, payload])) * (accelerations + 1j * GRAVITY)
    moments = (links.conj() * _outwards(forces)).imag
    friction = VISCOUS * qd + COULOMB * np.tanh(5 * qd)
    return _outwards(moments) + friction + rng.normal(0, NOISE, q.shape)


def _outwards(values: np.ndarray) -> np.ndarray:
    """For each link, the sum over it and those beyond it."""
    return values[:, ::-1].cumsum(1)[:, ::-1]
