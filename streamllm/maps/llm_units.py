"""An LLM's units in NumPy: built into a state, read back out, and edited one at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamllm import checks
from streamllm.compiled.llm.gates import VACANT
from streamllm.compiled.llm.state import LLMState
from streamllm.compiled.protocol import Floats
from streamllm.compiled.runtime.blocks import from_blocks, lane_zeros, to_blocks, unit_view
from streamllm.compiled.runtime.state import require_like
from streamllm.errors import SettingError
from streamllm.maps.base import Unit

PARTS = ("center", "offset", "slope", "variance", "coupling")
DEFAULTS = {
    "epsilon_in": 0.01,
    "epsilon_out": 0.01,
    "epsilon_a": 0.001,
    "epsilon_sigma": 0.0,
    "softmax": True,
    "squared_slope_norm": False,
}
FLOOR = 1e-6  # of a variance, as a share of the least that its input started with
SMALLEST_VARIANCE = 1e-80  # above it, the exponent of any sample is finite
# Of a snapshot's values. The sum of offset + slope (x - center) over all units is then finite.
LIMITS = {
    "center": 2e100,
    "offset": 1e300,
    "slope": 1e200,
    "variance": 1e300,
    "variance_floor": 1e300,
    "coupling": 1e200,
}


def new_state(
    n_units: int, n_outputs: int, n_couplings: int, floor: Floats, settings: dict[str, float]
) -> LLMState:
    """Units at the origin that answer 0, with unit variance."""
    vacancy, n_inputs = to_blocks(np.zeros(n_units), fill=VACANT), len(floor)
    n_blocks = len(vacancy)
    return LLMState(
        n_inputs=n_inputs,
        n_outputs=n_outputs,
        n_labels=n_outputs,
        n_units=n_units,
        center=lane_zeros(n_blocks, n_inputs),
        offset=lane_zeros(n_blocks, n_outputs),
        slope=lane_zeros(n_blocks, n_outputs, n_inputs),
        variance=lane_zeros(n_blocks, n_inputs) + 1.0,
        sharpness=lane_zeros(n_blocks, n_inputs) + 0.5,
        coupling=lane_zeros(n_blocks, n_couplings),
        vacancy=vacancy,
        variance_floor=floor,
        squared_length_floor=floor.sum(),
        **settings,
    )


def write_parts(state: LLMState, **parts: Floats) -> None:
    """Set the named parts of all units, from arrays with a row for each unit."""
    for name, values in parts.items():
        getattr(state, name)[...] = to_blocks(values, fill=1.0 if name == "variance" else 0.0)
    state.sharpness[...] = 0.5 / state.variance


def read_parts(state: LLMState) -> dict[str, Floats]:
    return {name: from_blocks(getattr(state, name), state.n_units) for name in PARTS}


def factorize(covariances: Floats) -> dict[str, Floats]:
    """(units, n, n) as the `variance` and `coupling` of L diag(v) L^T."""
    root = np.linalg.cholesky(covariances)
    diagonal = np.diagonal(root, axis1=1, axis2=2)
    rows, columns = np.tril_indices(root.shape[1], -1)
    return {"variance": diagonal**2, "coupling": root[:, rows, columns] / diagonal[:, columns]}


def covariance_of(state: LLMState, index: int) -> Floats:
    lower = np.eye(state.n_inputs)
    if state.coupling.size:
        lower[np.tril_indices(state.n_inputs, -1)] = unit_view(state.coupling, index)
    return lower * unit_view(state.variance, index) @ lower.T


def check_variance(variance: ArrayLike, n_inputs: int) -> Floats:
    """One value for all inputs, or one for each."""
    values = checks.floats("variance", variance)
    values = np.full(n_inputs, values.item()) if values.size == 1 else values
    values = checks.parameter("variance", values, (n_inputs,))
    if values.min() < SMALLEST_VARIANCE:
        raise SettingError(
            f"variance has {values.min():g}, but must be positive (from {SMALLEST_VARIANCE:g})"
        )
    return values


def check_record(record: Mapping[str, Any], n_couplings: int) -> None:
    """Every array of a snapshot agrees with the slopes' shape, and every value is in its range."""
    n, n_outputs, n_inputs = record["slope"].shape
    shapes = [
        (n, n_inputs),
        (n, n_outputs),
        (n, n_outputs, n_inputs),
        (n, n_inputs),
        (n, n_couplings),
    ]
    for name, shape in [*zip(PARTS, shapes, strict=True), ("variance_floor", (n_inputs,))]:
        require_like(name, record[name], np.float64, shape)
    checks.require_bounded(record, LIMITS)
    for name in ("variance", "variance_floor"):
        if (record[name] < FLOOR * SMALLEST_VARIANCE).any():
            raise ValueError(f"{name} is too small")


class LLMUnit(Unit):
    """A unit that can also be set."""

    @property
    def covariance(self) -> Floats:
        """Shape (inputs, inputs). `variance` is its diagonal."""
        return self._read("covariance")

    def set(self, center: ArrayLike, offset: ArrayLike, slope: ArrayLike) -> None:
        """Copy the values in. `slope` is (outputs, inputs), or the same row by row in 1-D."""
        checked = []
        for name, given in {"center": center, "offset": offset, "slope": slope}.items():
            target = unit_view(getattr(self.model.state, name), self.index)
            values = checks.floats(name, given)
            if values.ndim < target.ndim and values.size == target.size:
                values = values.reshape(target.shape)
            checked.append((target, checks.parameter(name, values, target.shape)))
        for target, values in checked:
            target[...] = values
