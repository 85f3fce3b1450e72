"""Records of older snapshot formats, as records of today's. docs/snapshots.md has both."""

from collections.abc import Mapping
from typing import Any

import numpy as np

Record = Mapping[str, Any]


def adaptive_from_format_1(old: Record) -> Record:
    """Format 1 held every internal field, filled up to blocks of eight.

    The coarse layer, the units' places and the samples carry over. What the units add is fitted
    anew to the samples, as the trainer is rebuilt.
    """
    gates, fine, memory, eras = old["gates"], old["fine"], old["memory"], old["eras"]
    n_inputs, n_outputs = len(old["bend"]), len(old["kalman"]["weight"])
    if not 0 <= fine["count"] <= len(fine["visits"]) or not memory["n_stored"] >= 0:
        raise ValueError("a count is out of range")
    in_use, stored = slice(fine["count"]), slice(memory["n_stored"])

    def unpadded(blocks: Any, n: int) -> Any:
        return np.ravel(blocks)[:n]

    def scale(side: Record, n: int) -> Record:
        return {name: unpadded(side[name], n) for name in ("low", "high", "mean", "spread")}

    centers = np.swapaxes(fine["center"], 1, 2).reshape(-1, n_inputs)[in_use]
    precision = np.ravel(fine["precision"])[in_use]
    return {
        "settings": {
            "n_inputs": n_inputs,
            "n_outputs": n_outputs,
            "max_units": len(fine["visits"]),
            "limits": old["limits"],
            "adaptivity": old["adaptivity"],
        },
        "function": {
            "inputs": scale(old["inputs"], n_inputs),
            "labels": scale(old["labels"], n_outputs),
            "extent": 6.0,
            "direction": gates["tilt"].reshape(n_inputs, -1).T,
            "bias": np.ravel(gates["shift"]),
            "sharpness": unpadded(gates["sharpness"], n_inputs),
            "threshold": unpadded(gates["threshold"], n_inputs),
            "weight": old["kalman"]["weight"].reshape(n_outputs, -1)[:, : 33 + 2 * n_inputs],
            "center": centers,
            "offset": np.zeros((len(centers), n_outputs)),
            "relevance": unpadded(fine["relevance"], n_inputs),
            # A gate of format 1 was a Gaussian, which had all but closed at twice its radius.
            "radius": 2.0 * float(np.median(precision) ** -0.5) if len(centers) else 1.0,
            "shrinkage": np.ones(n_outputs),
        },
        "samples": {
            "x": memory["x"][stored, :n_inputs],
            "y": memory["y"][stored],
            "regime": (memory["time"][stored, None] < eras["end"]).sum(1),
            "learned": old["time"],
            "held_back": old["n_held"],
            "changes": eras["n_changes"],
        },
        "trainer": {"version": 0},
    }
