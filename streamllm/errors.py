"""The errors that streamllm raises."""


class StreamllmError(Exception):
    """Base of every error that streamllm raises on purpose."""


class SampleError(StreamllmError, ValueError):
    """A sample, or the array for its result, was refused. The model is as it was."""


class SettingError(StreamllmError, ValueError):
    """A size, rate or other argument is not allowed."""


class NotInitializedError(StreamllmError, ValueError):
    """An LLM was used before it had units."""


class SnapshotError(StreamllmError, ValueError):
    """A snapshot is damaged, foreign, or from a newer release."""
