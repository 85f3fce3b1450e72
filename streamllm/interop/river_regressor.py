"""`AdaptiveLLM` as a river estimator. Needs the extra `river`."""

import pickle
from collections.abc import Hashable, Mapping
from typing import Any

from river import base

from streamllm.errors import SampleError
from streamllm.maps.adaptive import AdaptiveLLM

Features = Mapping[Hashable, float]

# river's checks that cannot apply to a model of fixed width, and why.
INAPPLICABLE_CHECKS = {
    "check_emerging_features": "a new feature would need memory that was not reserved",
    "check_disappearing_features": "no value can safely stand in for a missing sensor",
    "check_radically_disappearing_features": "no value can safely stand in for a missing sensor",
}


class RiverRegressor(base.Regressor):
    """An online regressor that needs no scaling. The first sample it learns fixes its features.

    Parameters
    ----------
    max_units
        The capacity of the AdaptiveLLM, which is `model` once a sample has been learned.
    limits
        (low, high), within which predictions stay.
    adaptivity
        From 0, which remembers everything, to 1, which follows the newest samples.
    dt
        The seconds between samples, which `model.disturbance` and `learn_within` need.
    disturbance_time
        The time constant of `model.disturbance`, in seconds.
    learn_within
        A label is held back if it lies further than this many deviations from the prediction.
    """

    def __init__(
        self,
        max_units: int = 256,
        limits: Any = None,
        adaptivity: float = 0.5,
        dt: float | None = None,
        disturbance_time: float = 0.02,
        learn_within: float | None = None,
    ) -> None:
        self.max_units, self.limits, self.adaptivity = max_units, limits, adaptivity
        self.dt, self.disturbance_time, self.learn_within = dt, disturbance_time, learn_within
        self.features: list[Hashable] = []
        self.model: AdaptiveLLM | None = None

    def learn_one(self, x: Any, y: Any) -> None:
        if self.model is not None:
            self.model.train(self._vector(x), y)
            return
        features, model = sorted(x, key=repr), AdaptiveLLM(len(x), 1, **self._get_params())
        model.train([x[name] for name in features], y)
        self.features, self.model = features, model

    def predict_one(self, x: Any) -> float:
        if self.model is None:
            return float(AdaptiveLLM(1, 1, **self._get_params()).apply(0.0)[0])
        return float(self.model.apply(self._vector(x))[0])

    def _vector(self, x: Features) -> list[float]:
        if different := x.keys() ^ self.features:
            raise SampleError(
                f"the features {sorted(different, key=repr)} are new or missing, but every sample "
                "must have the same ones as the first"
            )
        return [x[name] for name in self.features]

    @property
    def _raw_memory_usage(self) -> int:
        """river's own walk would count all of Numba, and can fail on its weak references."""
        return len(pickle.dumps((self.features, self.model and self.model.state)))

    def _unit_test_skips(self) -> set[str]:
        return set(INAPPLICABLE_CHECKS)
