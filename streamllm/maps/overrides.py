"""How `--dt`, `--limits` and `--learn-within` combine with the settings that a model has."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from streamllm.errors import SettingError
from streamllm.maps.adaptive import AdaptiveLLM
from streamllm.model import Model

Pairs = tuple[tuple[float, float], ...]  # (low, high) for all outputs, or for each


@dataclass(frozen=True, kw_only=True)
class Overrides:
    """An option that is given always wins.

    Without it, `dt` and `limits` stay, because they are facts about the robot. `learn_within` is
    off, because it is a choice for one run.
    """

    dt: float | None = None
    limits: Pairs | None = None
    learn_within: float | None = None

    def apply_to(self, model: Model, running: Any = None) -> list[str]:
        """Set up `model`, which may replace `running`. Returns a line for each setting it lost."""
        if not isinstance(model, AdaptiveLLM):
            for name in ("dt", "limits", "learn_within"):
                if getattr(self, name) is not None:
                    raise SettingError(
                        f"--{name.replace('_', '-')} needs an AdaptiveLLM, but this is a "
                        f"{type(model).__name__}: leave out that option"
                    )
            return []
        before = settings_of(model)
        if self.limits:
            if len(self.limits) not in (1, model.n_outputs):
                raise SettingError(
                    f"--limits has {len(self.limits)} pairs, but the model has {model.n_outputs} "
                    "outputs: give one pair for all, or one for each"
                )
            low, high = np.transpose(self.limits)
            model.limits = low, high
        elif isinstance(running, AdaptiveLLM):
            _narrow_limits(model, running)
        model.dt = self.dt or getattr(running, "dt", None) or model.dt
        model.gate_by_clock(self.learn_within)
        after = settings_of(model)
        return [
            f"{name} is {after.get(name, 'off')}, although the model was saved with {value}: "
            f"--{name.replace('_', '-')} sets it"
            for name, value in before.items()
            if after.get(name) != value
        ]


def settings_of(model: Model) -> dict[str, Any]:
    """Those of the three that are set, in plain values. A side without a limit is None."""
    if not isinstance(model, AdaptiveLLM):
        return {}
    is_limited = np.isfinite(model.limits)
    limits = np.where(is_limited, np.array(model.limits, object), np.array(None)).tolist()
    settings = {
        "dt": model.dt,
        "limits": limits if is_limited.any() else None,
        "learn_within": model.learn_within,
    }
    return {name: value for name, value in settings.items() if value is not None}


def _narrow_limits(model: AdaptiveLLM, running: AdaptiveLLM) -> None:
    lows, highs = zip(model.limits, running.limits, strict=True)
    low, high = np.maximum(*lows), np.minimum(*highs)
    if (low > high).any():
        raise SettingError(
            f"the new model's limits for output {(low > high).argmax()} lie outside the running "
            "ones: restart the node with --limits to move them"
        )
    model.limits = low, high
