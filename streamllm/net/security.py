"""CURVE keys. The node is always the server, whichever end binds."""

import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import zmq
from zmq.utils import z85

from streamllm.errors import SettingError
from streamllm.net.errors import Complaints

PUBLIC, SECRET = ".key", ".key_secret"  # ZeroMQ's certificate files, as CZMQ also reads them
KEY_LENGTH = 40  # in Z85

Location = str | os.PathLike[str]


@dataclass(frozen=True)
class Security:
    """One end's keys. Without any, `insecure` allows binding tcp beyond loopback all the same."""

    secret: bytes | None = field(default=None, repr=False)
    node_key: bytes | None = None
    allowed: frozenset[bytes] = frozenset()
    insecure: bool = False

    @classmethod
    def for_client(cls, key: Location, node_key: Location) -> Self:
        """From the client's NAME.key_secret and the node's NAME.key."""
        return cls(secret=read_key(key, secret=True), node_key=read_key(node_key))

    @classmethod
    def for_node(cls, key: Location, allow: Iterable[Location]) -> Self:
        """From the node's NAME.key_secret, and clients' NAME.key files or folders of them."""
        places = [Path(place) for place in allow]
        files = [file for p in places for file in (p.glob(f"*{PUBLIC}") if p.is_dir() else [p])]
        if not files:
            raise SettingError(f"no client is allowed: give --allow a NAME{PUBLIC} or its folder")
        return cls(secret=read_key(key, secret=True), allowed=frozenset(map(read_key, files)))

    def configure(self, socket: zmq.Socket, encrypted: bool) -> None:
        """Choose the mechanism of the socket's next bind or connect."""
        if self.secret is None or not encrypted:
            socket.curve_server = False  # which selects the NULL mechanism
            return
        socket.curve_secretkey = self.secret
        socket.curve_publickey = zmq.curve_public(self.secret)
        if self.node_key is None:
            socket.curve_server = True
        else:
            socket.curve_serverkey = self.node_key

    @contextmanager
    def guarding(self, context: zmq.Context) -> Iterator[None]:
        """Admit only the allowed clients. CURVE alone admits all who know the node's public key."""
        if self.secret is None:
            yield
            return
        from zmq.auth.thread import ThreadAuthenticator  # slow to import

        authenticator = ThreadAuthenticator(context)
        authenticator.configure_curve_callback("*", _Doorkeeper(self.allowed))
        authenticator.start()
        try:
            yield
        finally:
            authenticator.stop()


class _Doorkeeper:
    def __init__(self, allowed: frozenset[bytes]) -> None:
        self._allowed, self._complaints = allowed, Complaints()

    def callback(self, domain: str, key: bytes) -> bool:
        if key not in self._allowed:
            self._complaints.report("refused a client", f"{key.decode()} is not an allowed key")
        return key in self._allowed


def read_key(path: Location, secret: bool = False) -> bytes:
    from zmq.auth.certs import load_certificate  # slow to import

    os.stat(path)
    try:
        public_key, secret_key = load_certificate(path)
        key = secret_key if secret else public_key
        if key is not None and len(key) == KEY_LENGTH and z85.encode(z85.decode(key)) == key:
            return key
    except (ValueError, LookupError, struct.error):
        pass
    kind, suffix = ("secret", SECRET) if secret else ("public", PUBLIC)
    raise SettingError(f"{path} holds no {kind} key: give a NAME{suffix} from `streamllm keygen`")


def write_keys(name: Path) -> tuple[Path, Path]:
    """Make NAME.key, and NAME.key_secret for its owner's eyes only. Overwrites neither."""
    public_file, secret_file = Path(f"{name}{PUBLIC}"), Path(f"{name}{SECRET}")
    for file in (public_file, secret_file):
        if os.path.lexists(file):
            raise SettingError(f"{file} exists, and a key is never replaced: choose another name")
    public, secret = (key.decode() for key in zmq.curve_keypair())
    text = f'curve\n    public-key = "{public}"\n'
    secret_file.touch(mode=0o600, exist_ok=False)
    secret_file.write_text(f'{text}    secret-key = "{secret}"\n')
    public_file.write_text(text)
    return public_file, secret_file
