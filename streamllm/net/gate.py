"""`--learn-within`: telling a push from the model's own error."""

from typing import Any

import numpy as np

from streamllm.compiled.protocol import Floats

MEMORY = 10.0  # seconds over which the usual error is averaged
WIDENING = 5.0  # seconds of holding in which a squared deviation grows e-fold
STEPS = 1e-4, 1.0  # the seconds that one label stands for: a pause is not time spent holding

Residual = Floats | list[float]


class Gate:
    """Holds a label whose residual is beyond K deviations, in any output.

    A model that is held cannot get better, so its error bars alone would lock it out wherever it
    first fell behind. Three things prevent that: unknown ground is always learned; a deviation is
    never less than the usual error; and that grows for as long as labels are held.
    """

    def __init__(self, model: Any, k: float) -> None:
        self._model, self._k2 = model, k * k
        self._std = np.empty(model.n_outputs)
        self._usual = [0.0] * model.n_outputs  # a mean of squared residuals
        self._then = 0.0

    def holds(self, x: Floats, residual: Residual, now: float) -> bool:
        elapsed, self._then = min(max(STEPS[0], now - self._then), STEPS[1]), now
        if self._model.novelty(x) > 1:
            return False
        usual, held, residual = self._usual, False, np.asarray(residual).tolist()
        for k, std in enumerate(self._model.std(x, self._std).tolist()):
            variance = max(std * std, usual[k])
            if residual[k] * residual[k] > self._k2 * variance:
                usual[k], held = variance * (1 + elapsed / WIDENING), True
        if not held:
            for k, r in enumerate(residual):
                usual[k] += (r * r - usual[k]) * elapsed / MEMORY
        return held
