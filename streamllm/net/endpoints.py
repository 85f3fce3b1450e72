"""Binding and connecting, with the guards that ZeroMQ lacks."""

import ipaddress
import os
import re
import socket as unix
import stat
from typing import NamedTuple

import zmq

from streamllm.net.errors import EndpointError
from streamllm.net.security import Security

_SYNTAX = re.compile(r"([@>]?)(plain\+)?(tcp://(\S+):(\d{1,5}|\*)|ipc://(.+))")


class Endpoint(NamedTuple):
    """`[@>][plain+]tcp://HOST:PORT` or `[@>]ipc://PATH`. `plain+` opts out of the keys."""

    address: str
    binds: bool
    plain: bool
    host: str | None
    path: str | None


def parse(text: str, bind: bool) -> Endpoint:
    """`bind` is the socket's habit, which a leading @ (bind) or > (connect) overrides."""
    found = _SYNTAX.fullmatch(text)
    if found is None or (found[4] and found[5] != "*" and int(found[5]) > 65535):
        raise EndpointError(f"the endpoint {text!r} must be tcp://HOST:PORT or ipc://PATH")
    force, plain, address, host, port, path = found.groups()
    if host == "localhost":  # which ZeroMQ cannot bind
        host, address = "127.0.0.1", f"tcp://127.0.0.1:{port}"
    return Endpoint(address, force == "@" if force else bind, bool(plain or path), host, path)


def attach(socket: zmq.Socket, endpoint: Endpoint, security: Security) -> str:
    """Bind or connect. Returns the address, with a port that was left to the system filled in."""
    encrypted = security.secret is not None and not endpoint.plain
    if endpoint.path is not None:
        _check_ipc(endpoint.path, endpoint.binds)
    elif endpoint.binds and not (encrypted or security.insecure or _is_loopback(endpoint.host)):
        raise EndpointError(
            f"binding {endpoint.address} would let in anyone on the network: bind 127.0.0.1, "
            "use keys (see `streamllm keygen --help`), or accept that with --insecure"
        )
    security.configure(socket, encrypted)
    socket.ipv6 = endpoint.address.startswith("tcp://[")
    try:
        (socket.bind if endpoint.binds else socket.connect)(endpoint.address)
    except zmq.ZMQError as error:
        verb = "bind" if endpoint.binds else "connect to"
        taken = error.errno == zmq.EADDRINUSE
        hint = "; stop its owner, choose another port, or put > in front to connect" * taken
        cause = zmq.strerror(error.errno or 0)
        raise EndpointError(f"cannot {verb} {endpoint.address}: {cause}{hint}") from None
    return socket.get_string(zmq.LAST_ENDPOINT) if endpoint.binds else endpoint.address


def _is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(str(host).strip("[]")).is_loopback
    except ValueError:
        return host == "lo"


def _check_ipc(path: str, binds: bool) -> None:
    """ZeroMQ deletes whatever is at a path before it binds there. Allow only a dead socket."""
    if len(os.fsencode(path)) > zmq.IPC_PATH_MAX_LEN:
        raise EndpointError(f"ipc://{path} is longer than the limit, {zmq.IPC_PATH_MAX_LEN} bytes")
    if not binds or not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(os.lstat(path).st_mode):
        raise EndpointError(f"binding ipc://{path} would delete that file: choose another path")
    with unix.socket(unix.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(path)
        except ConnectionRefusedError:
            return
        except OSError:
            pass  # busy, or another user's: not ours to take
    raise EndpointError(f"ipc://{path} is in use: stop its owner, or put > in front to connect")
