"""Selecting fields and joining topics in time, by one rule for the node and for replay."""

from streamllm.signals.grammar import Selections
from streamllm.signals.joiner import Joiner
from streamllm.signals.values import SignalError

__all__ = ["Joiner", "Selections", "SignalError"]
