"""An arm learns its feed-forward correction through a day of payloads, pauses and a glitch.

    pip install ".[mujoco]"
    python examples/05_mujoco_arm/run.py     writes mujoco_arm.png

The model learns at the measured state, and is asked at the desired one. Its rival is a disturbance
observer on the same signals, with the best of several time constants. The model runs with its
default time constant, and with the observer's. Neither is told of the payloads, the brakes, the
glitch or the sensors' delay. Errors are those of the true joint angles, while the brakes are off.
"""

import argparse
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from robot import MAX_TORQUE, N_JOINTS, NominalModel, Robot
from schedule import day, plain

import streamllm as sl

BANDWIDTHS = {"soft": 10.0, "stiff": 40.0}  # of the PD controller, in rad/s
FILTER_SECONDS = 0.01
OBSERVER_SECONDS = (0.001, 0.005, 0.02)
WINDOW_SECONDS = 0.25  # of each point in the plot


class Observer:
    """A disturbance observer: a low-pass filter of the label, with no map."""

    def __init__(self, dt, seconds):
        self.rate, self.disturbance = 1 - np.exp(-dt / seconds), np.zeros(N_JOINTS)

    def apply(self, x):
        return 0.0

    def train(self, x, y):
        self.disturbance += self.rate * (y - self.disturbance)


def track(schedule, bandwidth, model, seed, feedback=True):
    """The tracking error at each step, which is NaN while the brakes are on.

    `model` learns, unless it is None. With `feedback`, its disturbance is added to its map.
    """
    robot, nominal = Robot(schedule.dt, seed), NominalModel(seed)
    kp, kd = nominal.inertia * bandwidth**2, nominal.inertia * bandwidth * 1.4
    errors, smooth = np.empty((len(schedule.desired), N_JOINTS)), None
    for step, (goal, braked) in enumerate(zip(schedule.desired, schedule.braked, strict=True)):
        if step in schedule.payloads:
            robot.pick_up(schedule.payloads[step])
        q, qd = robot.sense()
        torque = nominal.torque(*goal) + kp * (goal[0] - q) + kd * (goal[1] - qd)
        if model is not None:
            torque += model.apply(goal.ravel()) + (model.disturbance if feedback else 0.0)
        torque = np.zeros(N_JOINTS) if braked else torque.clip(-MAX_TORQUE, MAX_TORQUE)
        errors[step] = np.nan if braked else goal[0] - robot.data.qpos
        robot.drive(torque, braked)

        if model is not None:
            # One causal low-pass filter on all signals keeps them in phase, and its rate of
            # change for the velocity is the acceleration. The glitch spares the PD controller.
            signals = np.array([q + schedule.glitch[step], qd, torque])
            smooth = signals if smooth is None else smooth
            rates = (signals - smooth) / FILTER_SECONDS
            smooth = smooth + schedule.dt * rates
            measured = np.array([smooth[0], smooth[1], rates[1]])
            model.train(measured.ravel(), smooth[2] - nominal.torque(*measured))
    return errors


def rms(errors):
    """In mrad, over all joints."""
    return 1000 * np.sqrt(np.nanmean(errors**2))


def tuned_observer(schedule, bandwidth, seed):
    """The time constant that does best on this very run, and its errors."""
    runs = (
        (s, track(schedule, bandwidth, Observer(schedule.dt, s), seed)) for s in OBSERVER_SECONDS
    )
    return min(runs, key=lambda run: rms(run[1]))


def plot(ax, schedule, runs):
    steps = round(WINDOW_SECONDS / schedule.dt)
    t = np.arange(len(schedule.desired)) * schedule.dt
    for (label, errors), colour in zip(runs.items(), ("0.55", "C1", "C9", "C0"), strict=True):
        windows = errors[: len(t) // steps * steps].reshape(-1, steps * N_JOINTS)
        curve = 1000 * np.sqrt((windows**2).mean(1))
        ax.semilogy(
            t[steps // 2 :: steps][: len(curve)], curve, colour, label=f"{label}: {rms(errors):.2f}"
        )
    height = {"transform": ax.get_xaxis_transform()}
    ax.plot(
        t[list(schedule.payloads)],
        [0.02] * len(schedule.payloads),
        "k^",
        ms=4,
        label="new payload",
        **height,
    )
    if schedule.braked.any():
        ax.fill_between(t, 0, 1, where=schedule.braked, color="0.9", label="brakes on", **height)
    if schedule.glitch.any():
        ax.axvline(t[schedule.glitch.any(1).argmax()], color="C3", ls=":", label="encoder glitch")
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, frameon=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hz", type=int, choices=(500, 1000, 4000), default=1000)
    parser.add_argument("--seconds", type=float, default=60.0)
    parser.add_argument("--seed", type=int, default=0, help="for the path, masses and noise")
    parser.add_argument(
        "--plain", action="store_true", help="one payload, no pauses or glitch, and the map alone"
    )
    options = parser.parse_args()

    seed = options.seed
    schedule = (plain if options.plain else day)(options.seconds, options.hz, seed)
    figure, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
    for ax, (gains, bandwidth) in zip(axes, BANDWIDTHS.items(), strict=True):
        seconds, observed = tuned_observer(schedule, bandwidth, seed)
        new = partial(sl.AdaptiveLLM, 3 * N_JOINTS, N_JOINTS)
        runs = {"no learning": track(schedule, bandwidth, None, seed)}
        runs[f"observer of {1000 * seconds:.0f} ms"] = observed
        if options.plain:
            runs["the map alone"] = track(schedule, bandwidth, new(), seed, feedback=False)
        else:
            runs["AdaptiveLLM, defaults"] = track(schedule, bandwidth, new(dt=schedule.dt), seed)
        model = new(dt=schedule.dt, disturbance_time=seconds)
        runs[f"AdaptiveLLM of {1000 * seconds:.0f} ms"] = track(schedule, bandwidth, model, seed)
        print(f"{gains} gains, mrad:", ", ".join(f"{k} {rms(v):.3f}" for k, v in runs.items()))
        plot(ax, schedule, runs)
        ax.set(title=f"{gains} gains, {options.hz} Hz", xlabel="time, s")
    axes[0].set_ylabel("RMS tracking error, mrad")
    figure.savefig("mujoco_arm.png", dpi=110)


if __name__ == "__main__":
    main()
