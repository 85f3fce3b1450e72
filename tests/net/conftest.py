import tempfile
from pathlib import Path

import pytest

import streamllm as sl
from streamllm.net import NodeProcess
from tests.models import llm
from tests.net.nodes import Wire


@pytest.fixture
def folder():
    """Short enough for ipc paths, as pytest's own is not everywhere."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name).resolve()


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "llm.msgpack"
    sl.save(llm(), path)
    return path


@pytest.fixture(scope="session")
def common_node(model_file):
    with NodeProcess("--model", model_file, "--label-buffer", 64) as node:
        yield node


@pytest.fixture
def node(common_node):
    """One process for many tests, reset to `llm()`."""
    common_node.control.swap(sl.dumps(llm()))
    common_node.control.resume()
    return common_node


@pytest.fixture
def wire(node):
    with Wire(node) as wire:
        yield wire


@pytest.fixture
def client(node):
    with node.client(timeout=30) as client:
        yield client
