"""A controller that gets its feedforward torque from a node, and teaches the node as it goes.

On a robot the node runs by itself, as `streamllm node --inputs 3 --outputs 1`, and the controller
makes a plain `Client()`. Here NodeProcess starts one, so that the example needs nothing else.
"""

import numpy as np

from streamllm.net import NodeProcess, NodeTimeout

DT = 0.002  # s
KP, KD = 60.0, 6.0
DEADLINE = 0.1  # s; a real loop would allow a part of its period


def acceleration(q, qd, torque):
    """A pendulum with friction, of which the controller knows nothing."""
    return (torque - 4.0 * np.sin(q) - 0.3 * qd - 0.2 * np.tanh(10 * qd)) / 0.25


def desired(t):
    return np.array([np.sin(2 * t), 2 * np.cos(2 * t), -4 * np.sin(2 * t)])


def track(client, seconds):
    """The tracking error in the last third of a run, with feedforward if there is a client."""
    q, qd, qdd, torque, feedforward = 0.0, 2.0, 0.0, 0.0, 0.0
    errors = []
    for t in np.arange(0, seconds, DT):
        goal = desired(t)
        if client:
            try:
                # Learn the torque that gave the measured motion; ask for that of the desired one.
                answer = client.predict([q, qd, qdd], [torque], query=goal, timeout=DEADLINE)
                feedforward = np.clip(answer.y[0], -10, 10)
            except NodeTimeout:
                feedforward *= 0.98  # fade to feedback alone
        torque = feedforward + KP * (goal[0] - q) + KD * (goal[1] - qd)
        errors.append(goal[0] - q)
        qdd = acceleration(q, qd, torque)
        qd += qdd * DT
        q += qd * DT
    return np.sqrt(np.mean(np.square(errors[-len(errors) // 3 :])))


print(f"feedback alone: {track(None, 12):.5f} rad")
with NodeProcess("--inputs", 3, "--outputs", 1) as node, node.client() as client:
    print(f"with the node:  {track(client, 12):.5f} rad")
