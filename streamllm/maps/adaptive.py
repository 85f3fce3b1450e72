"""`AdaptiveLLM`: a Local Linear Map that finds its own scale, units and rates."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from streamllm import checks
from streamllm.compiled import entry
from streamllm.compiled.adaptive.placement import SPACING
from streamllm.compiled.adaptive.state import AdaptiveState
from streamllm.compiled.protocol import OBSERVE, Floats
from streamllm.compiled.runtime.blocks import unit_view
from streamllm.compiled.status import LARGEST
from streamllm.errors import SettingError
from streamllm.maps import adaptive_record
from streamllm.maps.base import LocalLinearMap, check_capacity, check_widths
from streamllm.migrations import adaptive_from_format_1

SECONDS = 1e-9, 1e6
SETTINGS = "n_inputs n_outputs max_units adaptivity dt disturbance_time learn_within"


class AdaptiveLLM(LocalLinearMap):
    """Learns y = f(x) from a stream in raw units, with nothing to tune. See docs/adaptive.md.

    max_units: the most local units. More resolve finer detail, and each costs time.
    limits: (low, high), each one value or one per output, that no prediction passes.
    adaptivity: from 0, which remembers everything, to 1, which follows the newest samples.
    dt: the seconds between samples. `disturbance` and `learn_within` need it.
    disturbance_time: the time constant of `disturbance`, in seconds.
    learn_within: labels further than this many `std` from the prediction are not learned.
    """

    state: AdaptiveState
    rates = ("adaptivity", "disturbance_time")

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        max_units: int = 256,
        limits: tuple[ArrayLike, ArrayLike] | None = None,
        *,
        adaptivity: float = 0.5,
        dt: float | None = None,
        disturbance_time: float = 0.02,
        learn_within: float | None = None,
    ) -> None:
        n_inputs, n_outputs = check_widths(n_inputs, n_outputs)
        max_units = check_capacity("max_units", max_units, (n_inputs + 8) * (n_outputs + 2))
        bounds = check_limits(limits, n_outputs)
        super().__init__(AdaptiveState(n_inputs, n_outputs, max_units, bounds))
        self.adaptivity = adaptivity
        self.dt, self.disturbance_time, self.learn_within = dt, disturbance_time, learn_within
        self._std = entry.reading(self.state, "std")
        self._novelty = entry.reading(self.state, "novelty", entry.one_value)

    @property
    def n_units(self) -> int:
        """The number of local units in use."""
        return self.state.map.units.count

    @property
    def max_units(self) -> int:
        return self.state.map.units.capacity

    @property
    def limits(self) -> tuple[Floats, Floats]:
        """(low, high) for each output; infinite where there is none."""
        limits = self.state.map.limits
        low, high = np.where(np.abs(limits) < LARGEST, limits, np.copysign(np.inf, limits))
        return low, high

    @limits.setter
    def limits(self, limits: tuple[ArrayLike, ArrayLike] | None) -> None:
        self.state.map.limits[:] = check_limits(limits, self.n_outputs)

    @property
    def adaptivity(self) -> float:
        """From 0 to 1. Raise it if the map lags a drifting plant, lower it if a loop rings."""
        return self.state.trainer.adaptivity

    @adaptivity.setter
    def adaptivity(self, value: float) -> None:
        self.state.trainer.adaptivity = checks.number("adaptivity", value, 0.0, 1.0)

    @property
    def dt(self) -> float | None:
        """The seconds between samples, if they are known."""
        return self.state.dt or None

    @dt.setter
    def dt(self, seconds: float | None) -> None:
        self.state.dt = 0.0 if seconds is None else checks.number("dt", seconds, *SECONDS)

    @property
    def disturbance_time(self) -> float:
        """The time constant of `disturbance`, in seconds. Raise it if the loop rings."""
        return self.state.disturbance_time

    @disturbance_time.setter
    def disturbance_time(self, seconds: float) -> None:
        self.state.disturbance_time = checks.number("disturbance_time", seconds, *SECONDS)

    @property
    def learn_within(self) -> float | None:
        """A label is held back if it lies further than this many `std` from the prediction."""
        return self.state.learn_within or None

    @learn_within.setter
    def learn_within(self, deviations: float | None) -> None:
        if deviations is not None and self.dt is None:
            raise SettingError("learn_within needs dt, the seconds between samples")
        self.gate_by_clock(deviations)

    def gate_by_clock(self, deviations: float | None) -> None:
        """Set `learn_within` for a caller that has no `dt`, and sets `state.elapsed` instead."""
        width = 0.0 if deviations is None else checks.number("learn_within", deviations, 1e-9)
        self.state.learn_within = width

    @property
    def disturbance(self) -> Floats:
        """What the map leaves unexplained right now, for each output. Adding it is feedback."""
        self._require_dt()
        return self.state.disturbance.copy()

    def observe(self, x: ArrayLike, y: ArrayLike) -> None:
        """Update `disturbance` as `train` would, but learn nothing."""
        self._require_dt()
        if self._learn(self.state, x, y, None, entry.TRAIN_ONLY, OBSERVE):
            self._run(x, y, None, entry.TRAIN_ONLY, OBSERVE)

    def std(self, x: ArrayLike, out: Floats | None = None) -> Floats:
        """The expected deviation of a label from `apply(x)`, for each output."""
        result = np.empty(self.n_outputs) if out is None else out
        if self._std(self.state, x, result):
            return self._evaluate(self._std, x, out, (self.n_outputs,))
        return result

    def novelty(self, x: ArrayLike) -> Any:
        """How far x is from the samples seen; above 1 is unknown ground. One float for each row."""
        result = np.empty(1)
        if self._novelty(self.state, x, result):
            result = self._evaluate(self._novelty, x, None, (1,))
        return result.item() if result.ndim == 1 else result[:, 0]

    def summary(self) -> dict[str, Any]:
        state, changes = self.state, self.state.trainer.regimes.n_changes
        counts = {"learned": state.n_learned, "held_back": state.n_held, "changes": changes}
        return {**super().summary(), "max_units": self.max_units, **counts}

    def to_record(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in SETTINGS.split()}
        settings["limits"] = self.state.map.limits
        return {"settings": settings, **adaptive_record.to_record(self.state)}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        if "settings" not in record:
            record = adaptive_from_format_1(record)
        settings = dict(record["settings"])
        deviations = settings.pop("learn_within", None)
        # A false size must not make us allocate much, so it has to match an array that is there.
        if record["function"]["center"].shape[1:] != (settings["n_inputs"],):
            raise ValueError("n_inputs does not match the function")
        model = cls(**settings)
        model.gate_by_clock(deviations)
        adaptive_record.restore(model.state, record)
        return model

    def _require_dt(self) -> None:
        if not self.state.dt:
            raise SettingError("disturbance needs dt: give the model the seconds between samples")

    def _unit_part(self, index: int, part: str) -> Floats:
        """The offset and slope are those of both layers together, at the unit's centre."""
        units = self.state.map.units
        center = unit_view(units.center, index).copy()
        if part == "variance":
            spread = np.ravel(self.state.map.scale.spread)[: self.n_inputs]
            variance = np.where(spread > 0, spread**2, np.inf) / units.relevance
            return variance * (SPACING * units.radius) ** 2
        if part == "center":
            return center
        return self.apply(center) if part == "offset" else self.jacobian(center)


def check_limits(limits: Any, n_outputs: int) -> Floats:
    """(low, high) as an array of shape (2, outputs)."""
    try:
        low, high = (-np.inf, np.inf) if limits is None else limits
        sides = [np.broadcast_to(checks.floats("limits", side), n_outputs) for side in (low, high)]
    except (TypeError, ValueError):
        raise SettingError(
            f"limits is {limits!r}, but must be (low, high), each one number or {n_outputs}"
        ) from None
    bounds = np.clip(sides, -LARGEST, LARGEST)
    if (wrong := ~(bounds[0] <= bounds[1])).any():
        k = wrong.argmax()
        raise SettingError(
            f"limits of output {k} are ({sides[0][k]}, {sides[1][k]}), but need low <= high"
        )
    return bounds
