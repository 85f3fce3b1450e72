"""`AdaptiveLLM`: a Local Linear Map that finds its own scale, units and rates."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from streamllm import checks
from streamllm.compiled import entry
from streamllm.compiled.adaptive.memory import N_SLOTS
from streamllm.compiled.adaptive.state import AdaptiveState
from streamllm.compiled.protocol import Floats
from streamllm.compiled.runtime.blocks import unit_view
from streamllm.compiled.status import LARGEST
from streamllm.errors import SettingError
from streamllm.maps.base import LocalLinearMap, Rate, check_capacity, check_widths


class AdaptiveLLM(LocalLinearMap):
    """Learns y = f(x) from a stream in raw units, with nothing to tune. See docs/adaptive.md.

    max_units: the most local units. More resolve finer detail, and each costs time.
    limits: (low, high), each one value or one per output, that no prediction passes.
    adaptivity: from 0, which remembers everything, to 1, which follows the newest samples.
    """

    state: AdaptiveState
    rates = ("adaptivity",)
    adaptivity = Rate("Raise it if the model lags a drifting plant, lower it if a loop rings.")

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        max_units: int = 256,
        limits: tuple[ArrayLike, ArrayLike] | None = None,
        *,
        adaptivity: float = 0.5,
    ) -> None:
        n_inputs, n_outputs = check_widths(n_inputs, n_outputs)
        max_units = check_capacity("max_units", max_units, (n_inputs + 8) * (n_outputs + 2))
        bounds = check_limits(limits, n_outputs)
        super().__init__(AdaptiveState(n_inputs, n_outputs, max_units, bounds))
        self.adaptivity = adaptivity
        self._std = entry.reading(self.state, "std")
        self._novelty = entry.reading(self.state, "novelty", entry.one_value)

    @property
    def n_units(self) -> int:
        """The number of local units in use."""
        return self.state.fine.count

    @property
    def max_units(self) -> int:
        return len(self.state.fine.visits)

    @property
    def limits(self) -> tuple[Floats, Floats]:
        """(low, high) for each output; infinite where there is none."""
        limits = self.state.limits
        low, high = np.where(np.abs(limits) < LARGEST, limits, np.copysign(np.inf, limits))
        return low, high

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
        state = self.state
        counts = {"learned": state.time, "held_back": state.n_held, "changes": state.eras.n_changes}
        return {**super().summary(), "max_units": self.max_units, **counts}

    def to_record(self) -> dict[str, Any]:
        return self.state.export()

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        # Sizes come from arrays that are there, so a false one cannot make us allocate much.
        max_units, n_outputs, n_blocks, width = record["fine"]["terms"].shape
        n_inputs = checks.whole_number("n_inputs", record["n_inputs"], 1, n_blocks * width)
        model = cls(n_inputs, n_outputs, max_units, record["limits"])
        model.state.restore(record)
        model.adaptivity = record["adaptivity"]
        check_indices(model)
        return model

    def _unit_part(self, index: int, part: str) -> Floats:
        """The offset and slope are those of both layers together, at the unit's centre."""
        fine, n = self.state.fine, self.n_inputs
        center = unit_view(fine.center, index).copy()
        if part == "variance":
            spread, relevance = (
                np.ravel(a)[:n] for a in (self.state.inputs.spread, fine.relevance)
            )
            return np.where(spread > 0, spread**2, np.inf) / relevance / fine.precision.flat[index]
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


def check_indices(model: AdaptiveLLM) -> None:
    """Every integer of a snapshot that a routine uses as a size or an index."""
    state, fine, memory = model.state, model.state.fine, model.state.memory
    ranges: dict[str, tuple[Any, int, int]] = {
        "n_outputs": ([state.n_outputs, state.n_labels], model.n_outputs, model.n_outputs),
        "time": (state.time, min(fine.count, 1), 2**62 * min(fine.count, 1)),
        "n_turns": (state.gates.n_turns, 0, 2**62),
        "count": (fine.count, 0, model.max_units),
        "cursor": (fine.cursor, 0, model.max_units),
        "n_stored": (memory.n_stored, 0, N_SLOTS),
        "owner": (memory.owner, 0, model.max_units - 1),
        "seed": (memory.seed, 1, 2**31 - 2),
    }
    for name, (values, low, high) in ranges.items():
        if np.min(values) < low or np.max(values) > high:
            raise ValueError(f"{name} is not within {low} to {high}")
    if not np.array_equal(np.ravel(fine.vacancy) == 0, np.arange(fine.vacancy.size) < fine.count):
        raise ValueError("the units in use do not match their count")
