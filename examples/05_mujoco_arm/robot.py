"""The simulated arm, and the controller's wrong model of it."""

from collections import deque
from pathlib import Path

import mujoco
import numpy as np

N_JOINTS, DELAY_SECONDS = 7, 0.002
POSITION_NOISE, VELOCITY_NOISE = 2e-5, 2e-3  # rad, rad/s
MAX_TORQUE = np.array([150, 150, 100, 100, 30, 30, 30])
HOME = np.array([0, 0.5, 0, 1.1, 0, 0.6, 0])


def load_arm():
    model = mujoco.MjModel.from_xml_path(str(Path(__file__).with_name("arm.xml")))
    return model, mujoco.MjData(model)


class Robot:
    """Takes torques. Its sensors are noisy and 2 ms late, and do not measure acceleration."""

    def __init__(self, dt, seed):
        self.model, self.data = load_arm()
        self.model.opt.timestep = min(self.model.opt.timestep, dt)
        self.substeps = round(dt / self.model.opt.timestep)
        self.data.qpos = HOME
        self.rng = np.random.default_rng(seed)
        length = round(DELAY_SECONDS / dt) + 1
        self.history = deque([(HOME, np.zeros(N_JOINTS))] * length, length)

    def sense(self):
        (q, qd), noise = self.history[0], self.rng.standard_normal((2, N_JOINTS))
        return q + POSITION_NOISE * noise[0], qd + VELOCITY_NOISE * noise[1]

    def drive(self, torque, braked):
        if braked:
            self.data.qvel = 0
        else:
            self.data.qfrc_applied = torque
            mujoco.mj_step(self.model, self.data, self.substeps)
        self.history.append((self.data.qpos.copy(), self.data.qvel.copy()))

    def pick_up(self, kilograms):
        self.model.body("payload").mass = kilograms
        mujoco.mj_setConst(self.model, mujoco.MjData(self.model))


class NominalModel:
    """Inverse dynamics with every link's mass 10 to 30% off, and no friction or payload."""

    def __init__(self, seed):
        self.model, self.data = load_arm()
        rng = np.random.default_rng(seed)
        wrong = 1 + rng.uniform(0.1, 0.3, self.model.nbody) * rng.choice([-1, 1], self.model.nbody)
        self.model.body_mass *= wrong
        self.model.body_inertia *= wrong[:, None]
        self.model.dof_damping = self.model.dof_frictionloss = 0
        mujoco.mj_setConst(self.model, self.data)
        at_rest = self.torque(HOME, 0, 0)
        self.inertia = np.diag([self.torque(HOME, 0, qdd) - at_rest for qdd in np.eye(N_JOINTS)])

    def torque(self, q, qd, qdd):
        self.data.qpos, self.data.qvel, self.data.qacc = q, qd, qdd
        mujoco.mj_inverse(self.model, self.data)
        return self.data.qfrc_inverse.copy()
