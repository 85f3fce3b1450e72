import socket
import stat

import pytest

from streamllm import SettingError
from streamllm.net import Client, Control, EndpointError, NodeProcess, NodeTimeout, Security
from streamllm.net.messages import MAX_FRAME, encode
from streamllm.net.security import write_keys
from streamllm.net.sockets import Publisher, Subscriber
from tests.net.nodes import PATIENCE, Wire, eventually, refusal, run


def free_endpoints(count):
    servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    endpoints = [f"tcp://127.0.0.1:{server.getsockname()[1]}" for server in servers]
    for server in servers:
        server.close()
    return endpoints


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]", "eth0", "127.0.0.1.example"])
def test_binding_beyond_loopback_needs_keys(host):
    with pytest.raises(EndpointError, match="--insecure"):
        Publisher(f"tcp://{host}:*")


def test_the_guard_covers_each_of_the_nodes_sockets(folder, model_file):
    for option, endpoint in (
        ("--sub", "@tcp://*:*"),
        ("--pub", "tcp://*:*"),
        ("--control", "tcp://*:*"),
    ):
        assert "--insecure" in refusal(folder, "--model", model_file, option, endpoint)


def test_keys_do_not_excuse_a_plain_endpoint(folder):
    public, secret = write_keys(folder / "node")
    with pytest.raises(EndpointError, match="--insecure"):
        Publisher("plain+tcp://*:*", security=Security.for_node(secret, [public]))


@pytest.mark.parametrize(
    "text", ["", "5555", "localhost:5555", "tcp://a", "udp://a:1", "tcp://a:99999"]
)
def test_a_misspelled_endpoint_is_explained(text):
    with pytest.raises(EndpointError, match="tcp://HOST:PORT"):
        Publisher(text)


def test_an_ipc_bind_takes_only_a_dead_socket(folder):
    (folder / "notes").write_text("mine")
    with pytest.raises(EndpointError, match="would delete"):
        Publisher(f"ipc://{folder}/notes")
    assert (folder / "notes").read_text() == "mine"
    with pytest.raises(EndpointError, match="longer"):
        Publisher(f"ipc://{folder}/{'a' * 120}")
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(f"{folder}/s")
    with Publisher(f"ipc://{folder}/s") as owner, Subscriber(owner.addresses * 2, ["a"]) as inbox:
        with pytest.raises(EndpointError, match="in use"):
            Publisher(f"ipc://{folder}/s")
        owner.wait_until_heard(["a"], PATIENCE)
        owner.send("a", b"1")
        owner.send("a", b"2")
        assert [inbox.receive(PATIENCE)[1] for _ in range(2)] == [b"1", b"2"]


def test_a_publisher_says_when_nobody_hears_it(folder):
    with Publisher(f"ipc://{folder}/s") as owner, Subscriber(owner.addresses, ["other"]):  # noqa: SIM117
        with pytest.raises(NodeTimeout, match="nobody subscribed to imu"):
            owner.wait_until_heard(["imu"], 0.2)


@pytest.mark.parametrize("host", ["127.0.0.1", None])
def test_the_flow_resumes_after_a_huge_frame_and_a_publishers_restart(model_file, host):
    sub, pub = free_endpoints(2) if host else (None, None)
    with NodeProcess("--model", model_file, sub=sub, pub=pub) as node:
        with Wire(node) as wire:
            wire.send("sample", x=[0, 0, 0])
            wire.frames(b"sample", encode({"x": bytes(MAX_FRAME)}))
            eventually(lambda: "sent a frame over" in node.log)
            assert wire.counts() == {"received": 1, "predicted": 1}
        eventually(lambda: "a publisher left" in node.log)
        with node.client(timeout=30) as client:
            assert client.predict([0, 0, 0]).y.shape == (2,)


def test_keygen_keeps_the_secret_and_replaces_nothing(folder):
    assert run("keygen", folder / "robot").returncode == 0
    secret = folder / "robot.key_secret"
    text = secret.read_text()
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    assert "secret" not in (folder / "robot.key").read_text()
    assert "never replaced" in run("keygen", folder / "robot").stderr
    assert secret.read_text() == text
    with pytest.raises(SettingError, match="no secret key"):
        Security.for_client(folder / "robot.key", folder / "robot.key")
    with pytest.raises(SettingError, match="no client is allowed"):
        Security.for_node(secret, [])


@pytest.mark.parametrize("node_binds", [True, False])
def test_only_allowed_clients_get_in(folder, model_file, node_binds):
    (folder / "allowed").mkdir()
    node_key, node_secret = write_keys(folder / "node")
    friend = Security.for_client(write_keys(folder / "allowed" / "friend")[1], node_key)
    stranger = Security.for_client(write_keys(folder / "stranger")[1], node_key)
    sub, pub, control, sensor = free_endpoints(4)
    options = ["--model", model_file, "--key", node_secret, "--allow", folder / "allowed"]
    options += ["--control", control, "--sub", f"plain+{sensor}"]
    theirs = f">{sub}" if node_binds else sub
    with NodeProcess(*options, sub=f"@{sub}" if node_binds else sub, pub=pub) as node:
        for keys in (stranger, None):
            with Client(theirs, pub, security=keys, wait=None) as client:
                for _ in range(10):
                    with pytest.raises(NodeTimeout):
                        client.predict([0, 0, 0], timeout=0.03)
            with pytest.raises(NodeTimeout):
                Control(control, security=keys, timeout=0.2).freeze()
        with Client(theirs, pub, security=friend, timeout=30) as client:
            client.predict([0, 0, 0])
            with Subscriber([pub], security=stranger) as listener:
                assert listener.receive(1.2) is None
            status = Control(control, security=friend).status()
            assert (status["received"], status["frozen"]) == (1, False)
            with Publisher(sensor) as plain:
                plain.wait_until_heard(["sample"], PATIENCE)
                plain.send("sample", encode({"x": [0, 0, 0]}))
                eventually(lambda: client.status()["received"] == 2)
        assert "is not an allowed key" in node.log
