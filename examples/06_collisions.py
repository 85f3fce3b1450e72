"""Notice a collision that was never seen before, with no force sensor and no model of the arm.

A simulated two-link arm repeats a motion under PD control at 1 kHz. A kernel centroid learns which
joint speeds and motor torques go together. Its distance function then watches from inside the
compiled control loop, and stops the arm when it meets an obstacle.
"""

import numba
import numpy as np

import streamllm as sl
from streamllm import compiled

DT, CYCLE = 1e-3, 4000  # seconds a step, steps a cycle
NO_WALL = 10.0  # metres from the base: beyond the reach of two links of 0.5 m


@numba.njit
def advance(q, qd, torque, wall):
    """One step of the arm, which has friction. Returns the force of a soft wall at x = `wall`."""
    force = 5000.0 * max(0.5 * np.cos(q[0]) + 0.5 * np.cos(q[0] + q[1]) - wall, 0.0)
    elbow = 0.5 * np.sin(q[0] + q[1]) * force
    coupling, coriolis = 0.25 * np.cos(q[1]), 0.25 * np.sin(q[1])
    net0 = torque[0] - qd[0] - 0.5 * np.tanh(20 * qd[0]) + elbow + 0.5 * np.sin(q[0]) * force
    net1 = torque[1] - qd[1] - 0.5 * np.tanh(20 * qd[1]) + elbow
    net0 += coriolis * qd[1] * (2 * qd[0] + qd[1])
    net1 -= coriolis * qd[0] ** 2
    m00, m01, m11 = 1.0 + 2 * coupling, 0.25 + coupling, 0.25
    qd[0] += DT * (m11 * net0 - m01 * net1) / (m00 * m11 - m01 * m01)
    qd[1] += DT * (m00 * net1 - m01 * net0) / (m00 * m11 - m01 * m01)
    q[0] += DT * qd[0]
    q[1] += DT * qd[1]
    return force


@numba.njit
def control(detector, threshold, wall, log, forces):
    """Run until the log is full or the detector objects. Returns the number of steps."""
    q, qd, torque, distance = np.array([1.2, 0.8]), np.zeros(2), np.zeros(2), np.zeros(1)
    for t in range(len(log)):
        phase = 2 * np.pi * t / CYCLE
        torque[0] = 200 * (0.7 + 0.5 * np.cos(phase) - q[0]) - 20 * qd[0]
        torque[1] = 200 * (0.5 + 0.3 * np.cos(2 * phase) - q[1]) - 20 * qd[1]
        forces[t] = advance(q, qd, torque, wall)
        for j in range(2):
            log[t, j] = qd[j] + np.random.normal(0, 0.005)
            log[t, 2 + j] = torque[j] + np.random.normal(0, 0.05)
        if detector is not None:
            status = compiled.apply(detector, log[t], distance)
            if status != compiled.Status.OK or distance[0] > threshold:
                return t + 1
    return len(log)


def run(cycles, detector=None, threshold=0.0, wall=NO_WALL):
    log, forces = np.empty((cycles * CYCLE, 4)), np.empty(cycles * CYCLE)
    steps = control(detector, threshold, wall, log, forces)
    return log[:steps], forces[:steps]


numba.njit(lambda: np.random.seed(0))()

# Learn from free motion. The threshold lies between its distances and that of a sample far away.
free, _ = run(cycles=5)
normalizer = sl.VectorNormalizer.fit(free)
centroid = sl.KernelCentroid(4, sl.kernels.RadialBasis(2.0), max_basis=100)
centroid.train(normalizer(free))
detector = sl.NormalizedFunction(normalizer, centroid.distance_function())
threshold = (detector(free).max() + detector(np.full(4, 1e6))) / 2

log, _ = run(20, detector.state, threshold)
print(f"free motion: ran {len(log) * DT:.0f} of {20 * CYCLE * DT:.0f} s without an alarm")

_, unguarded = run(1, wall=0.7)
_, forces = run(1, detector.state, threshold, wall=0.7)
delay = (len(forces) - np.argmax(unguarded > 0)) * DT
print(f"collision: alarm {delay * 1e3:.0f} ms after first contact")
print(f"force: {forces.max():.0f} N at the alarm, {unguarded.max():.0f} N without it")
