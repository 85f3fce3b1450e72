"""A control loop of your own in Numba, which learns a joint's gravity and friction as it runs.

python examples/03_compiled_loop.py
"""

import numba
import numpy as np

import streamllm as sl
from streamllm import compiled

DT, INERTIA, KP, KD = 0.001, 0.5, 50.0, 10.0


@numba.njit
def load_torque(q, qd):
    """What the controller does not know."""
    return 6.0 * np.sin(q) + 1.5 * np.tanh(qd / 0.05) + 0.8 * qd


@numba.njit
def track(state, learn, errors):
    x, y, correction = np.empty(2), np.empty(1), np.zeros(1)  # the loop itself allocates nothing
    q, qd = 0.0, 1.3
    for step in range(len(errors)):
        t = step * DT
        goal, goal_d, goal_dd = np.sin(1.3 * t), 1.3 * np.cos(1.3 * t), -1.69 * np.sin(1.3 * t)

        x[0], x[1] = goal, goal_d  # ask at the desired state
        if compiled.apply(state, x, correction) != compiled.Status.OK:
            correction[0] = 0.0
        torque = INERTIA * goal_dd + correction[0] + KP * (goal - q) + KD * (goal_d - qd)
        qdd = (torque - load_torque(q, qd)) / INERTIA

        if learn:
            x[0], x[1], y[0] = q, qd, torque - INERTIA * qdd  # learn at the measured state
            compiled.train(state, x, y)
        errors[step] = goal - q
        qd += DT * qdd
        q += DT * qd


for learn in (False, True):
    model, errors = sl.AdaptiveLLM(2, 1), np.empty(20_000)
    track(model.state, learn, errors)
    print(f"RMS error {'with' if learn else 'without'} learning, rad: {errors.std():.5f}")
