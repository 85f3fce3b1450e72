"""The node, its client, and the messages between them. docs/protocol.md describes those."""

from streamllm.net.client import Client, Prediction
from streamllm.net.errors import ControlError, EndpointError, MessageError, NodeTimeout
from streamllm.net.process import NodeProcess
from streamllm.net.remote import Control
from streamllm.net.security import Security

__all__ = [
    "Client",
    "Control",
    "ControlError",
    "EndpointError",
    "MessageError",
    "NodeProcess",
    "NodeTimeout",
    "Prediction",
    "Security",
]
