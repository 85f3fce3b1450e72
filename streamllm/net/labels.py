"""Samples that wait for their labels, and labels that overtook their samples."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import NamedTuple

from streamllm.compiled.protocol import Floats
from streamllm.net.stats import Counts

EARLY_FOR = 1.0  # seconds for which a label waits for its sample


class Waiting(NamedTuple):
    x: Floats
    prediction: Floats  # at x, when the sample was answered
    t: float
    may_learn: bool


class LabelBuffer:
    """Pairs by id, each sample once, and counts whatever finds no partner."""

    def __init__(self, capacity: int, counts: Counts) -> None:
        self._capacity, self._counts = capacity, counts
        self._samples: OrderedDict[Hashable, Waiting] = OrderedDict()
        self.early: OrderedDict[Hashable, tuple[Floats, float]] = OrderedDict()

    def keep(self, id: Hashable, sample: Waiting) -> None:
        self.forget(id)
        self._samples[id] = sample
        if len(self._samples) > self._capacity:
            self._samples.popitem(last=False)
            self._counts.expired += 1

    def forget(self, id: Hashable) -> None:
        """The id is in use again, so a label under it is no longer meant for the old sample."""
        self._counts.expired += self._samples.pop(id, None) is not None

    def claim(self, id: Hashable) -> Waiting | None:
        return self._samples.pop(id, None)

    def keep_early(self, id: Hashable, label: Floats, now: float) -> None:
        if id in self.early or len(self.early) >= self._capacity:
            self._counts.unmatched += 1
        else:
            self.early[id] = label, now

    def tend(self, now: float) -> None:
        while self.early and now - next(iter(self.early.values()))[1] > EARLY_FOR:
            self.early.popitem(last=False)
            self._counts.unmatched += 1
