"""The errors that streamllm raises."""


class StreamllmError(Exception):
    """Base of every error that streamllm raises on purpose."""
