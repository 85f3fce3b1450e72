"""A simulated six-joint arm with friction and noisy sensors, as rows of (q, qd, qdd) and torque."""

import numpy as np

N_JOINTS, RATE = 6, 100.0
TWISTS = np.array([0, 1, 0, 0, 1, -1]) * np.pi / 2
MASSES = np.linspace(5.0, 1.0, N_JOINTS)
GEARING = np.linspace(2.0, 0.3, N_JOINTS)  # scales each joint's friction and rotor inertia
AXIS = np.array([0.0, 0.0, 1.0])


def motion(n, seed=0, repeats=False):
    """Four sines a joint: harmonics of a 12 s cycle, or of frequencies that never line up."""
    rng = np.random.default_rng(seed)
    harmonics = np.arange(1, 5)[:, None] / 12 * np.ones(N_JOINTS)
    omega = 2 * np.pi * (harmonics if repeats else rng.uniform(0.08, 0.33, (4, N_JOINTS)))
    phase = omega * (np.arange(n) / RATE)[:, None, None] + rng.uniform(0, 7, (4, N_JOINTS))
    waves = np.sin(phase), omega * np.cos(phase), -(omega**2) * np.sin(phase)
    return 0.35 * np.hstack([wave.sum(1) for wave in waves])


def torque(x, payload=0.0, seed=0):
    """By the Newton-Euler recursion. `payload` is in kilograms, one value or one for each row."""
    rng = np.random.default_rng(seed)
    links = rng.uniform(0.05, 0.3, (N_JOINTS, 3)) * [1.0, 0.3, 0.7]
    centers = rng.uniform(-0.03, 0.12, (N_JOINTS, 3))
    q, qd, qdd = np.split(x, 3, axis=1)
    q = q + rng.uniform(-1, 1, N_JOINTS)
    spin, spin_rate = np.zeros((2, len(x), 3))
    acceleration, frames = spin + 9.81 * AXIS, []

    def at(point):
        return acceleration + np.cross(spin_rate, point) + np.cross(spin, np.cross(spin, point))

    for i in range(N_JOINTS):
        turn = rotation(q[:, i], TWISTS[i])
        outer = np.array([at(links[i]), spin, spin_rate])
        acceleration, spin, spin_rate = np.einsum("tji,ktj->kti", turn, outer)
        spin_rate = spin_rate + np.cross(spin, qd[:, [i]] * AXIS) + qdd[:, [i]] * AXIS
        spin = spin + qd[:, [i]] * AXIS
        mass = MASSES[i] + (np.reshape(payload, (-1, 1)) if i == N_JOINTS - 1 else 0.0)
        frames.append((turn, mass * at(centers[i]), 0.01 * MASSES[i] * spin_rate))

    result = GEARING * (np.tanh(qd / 0.02) + 0.7 * qd + 0.1 * qdd)
    force, moment = np.zeros((2, len(x), 3))
    for i, (turn, own_force, own_moment) in reversed(list(enumerate(frames))):
        force, moment = force + own_force, moment + own_moment + np.cross(centers[i], own_force)
        result[:, i] += moment[:, 2]
        force, moment = np.einsum("tij,ktj->kti", turn, np.array([force, moment]))
        moment = moment + np.cross(links[i], force)
    return result


def rotation(angle, twist):
    """From a link's frame to its parent's, for each angle."""
    c, s, zero = np.cos(angle), np.sin(angle), np.zeros_like(angle)
    about_z = np.array([[c, -s, zero], [s, c, zero], [zero, zero, zero + 1]])
    about_x = [[1, 0, 0], [0, np.cos(twist), -np.sin(twist)], [0, np.sin(twist), np.cos(twist)]]
    return np.einsum("ij,jkt->tik", about_x, about_z)


def record(x, payload=0.0, seed=0):
    """(inputs, labels) as sensors give them: noisiest in the accelerations."""
    rng = np.random.default_rng([seed, len(x)])
    y = torque(x, payload, seed)
    noise = np.repeat([1e-4, 5e-3, 5e-2], N_JOINTS)
    return x + rng.normal(0, noise, x.shape), y + rng.normal(0, 0.15 * GEARING, y.shape)
