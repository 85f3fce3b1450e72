"""An arm learns its feed-forward correction at 1 kHz, and picks up an unknown payload half-way.

    pip install ".[mujoco]"
    python examples/05_mujoco_arm/run.py     writes mujoco_arm.png

The model learns at the measured state, and is asked at the desired one. It knows nothing of the
payload or of the sensors' delay. Errors are those of the true joint angles, over the whole run.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from robot import DT, MAX_TORQUE, N_JOINTS, NominalModel, Robot, path

import streamllm as sl

BANDWIDTHS = {"soft": 10.0, "stiff": 40.0}  # of the PD controller, in rad/s
FILTER_SECONDS, PAYLOAD_KILOGRAMS = 0.01, 2.0


def track(desired, bandwidth, model, seed):
    """The tracking error at each step, with `model` learning unless it is None."""
    robot, nominal = Robot(seed), NominalModel(seed)
    kp, kd = nominal.inertia * bandwidth**2, nominal.inertia * bandwidth * 1.4
    errors, smooth = np.empty((len(desired), N_JOINTS)), None
    for step, goal in enumerate(desired):
        if step == len(desired) // 2:
            robot.pick_up(PAYLOAD_KILOGRAMS)
        q, qd = robot.sense()
        torque = nominal.torque(*goal) + kp * (goal[0] - q) + kd * (goal[1] - qd)
        if model is not None:
            torque += model.apply(goal.ravel())
        torque = torque.clip(-MAX_TORQUE, MAX_TORQUE)
        errors[step] = goal[0] - robot.data.qpos
        robot.drive(torque)

        if model is not None:
            # One causal low-pass filter on all signals keeps them in phase, and its rate of
            # change for the velocity is the acceleration.
            signals = np.array([q, qd, torque])
            smooth = signals if smooth is None else smooth
            rates = (signals - smooth) / FILTER_SECONDS
            smooth = smooth + DT * rates
            measured = np.array([smooth[0], smooth[1], rates[1]])
            model.train(measured.ravel(), smooth[2] - nominal.torque(*measured))
    return errors


def rms_milliradians(errors, steps):
    """Over all joints, in windows of so many steps."""
    windows = errors[: len(errors) // steps * steps].reshape(-1, steps * N_JOINTS)
    return 1000 * np.sqrt((windows**2).mean(1))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60.0)
    parser.add_argument("--seed", type=int, default=0, help="for the path, masses and noise")
    options = parser.parse_args()

    desired = path(options.seconds, options.seed)
    figure, axes = plt.subplots(1, 2, figsize=(10, 3.3), sharey=True, layout="constrained")
    for ax, (gains, bandwidth) in zip(axes, BANDWIDTHS.items(), strict=True):
        models = {"without learning": None, "AdaptiveLLM": sl.AdaptiveLLM(3 * N_JOINTS, N_JOINTS)}
        totals = []
        for (label, model), colour in zip(models.items(), ("0.55", "C0"), strict=True):
            errors = track(desired, bandwidth, model, options.seed)
            curve = rms_milliradians(errors, 250)
            ax.semilogy((np.arange(len(curve)) + 0.5) * 250 * DT, curve, colour, label=label)
            totals.append(rms_milliradians(errors, len(errors))[0])
        without, learned = totals
        print(f"{gains} gains: {without:.2f} -> {learned:.2f} mrad, {without / learned:.1f}x lower")
        ax.axvline(
            options.seconds / 2, color="C1", ls=":", label=f"{PAYLOAD_KILOGRAMS:g} kg payload"
        )
        ax.set(title=f"{gains} gains: {without / learned:.1f}x lower", xlabel="time, s")
    axes[0].set_ylabel("RMS tracking error, mrad")
    axes[1].legend(loc="upper left")
    figure.savefig("mujoco_arm.png", dpi=110)


if __name__ == "__main__":
    main()
