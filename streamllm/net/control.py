"""The node's control socket. Requests take effect between two samples."""

import reprlib
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import zmq

from streamllm import snapshot
from streamllm.compiled.relay import relaying
from streamllm.errors import StreamllmError
from streamllm.model import Model
from streamllm.net import messages
from streamllm.net.errors import ControlError, log
from streamllm.net.messages import MAX_CONTROL, Message
from streamllm.net.predictor import Predictor
from streamllm.net.saver import Saver
from streamllm.net.security import Security
from streamllm.net.sockets import Socket

COMMANDS = ("status", "snapshot", "fetch", "freeze", "resume", "set", "swap")

# A request in progress. It yields while another thread does the slow part, so that samples flow.
Task = Generator[None, None, Any]


def control_socket(endpoint: str, context: zmq.Context, security: Security) -> Socket:
    line = Socket(zmq.REP, context, security)
    line.socket.maxmsgsize = MAX_CONTROL
    line.socket.hwm = 4  # with CURVE, a queue of one lets no request through
    line.attach([endpoint], bind=True)
    return line


class Controller:
    """Serves one request at a time, a step of it at each call of `tend`."""

    def __init__(
        self, line: Socket, predictor: Predictor, saver: Saver | None, status: Callable[[], Message]
    ) -> None:
        self._socket, self._predictor = line.socket, predictor
        self._saver, self._status = saver, status
        self._helper = ThreadPoolExecutor(1, "control")
        self._task: Task | None = None

    def tend(self, now: float) -> None:
        if self._task is None and self._socket.get(zmq.EVENTS) == zmq.POLLIN:
            self._task = self._serve(self._socket.recv_multipart())
        if self._task is not None:
            try:
                next(self._task)
                return
            except StopIteration as done:
                frames = [b"ok", done.value]
            except (StreamllmError, OSError) as error:
                frames = [b"error", messages.encode({"error": str(error)})]
            self._task = None
            self._socket.send_multipart(frames, copy=False)

    def _serve(self, frames: list[bytes]) -> Task:
        command = frames[0][:32].decode(errors="replace")
        if len(frames) != 2 or command not in COMMANDS:
            raise ControlError(f"a request is a map behind one of {', '.join(COMMANDS)}")
        request, predictor = messages.decode(frames[1], MAX_CONTROL), self._predictor
        if command == "status":
            summary = {} if predictor.model is None else {"model": predictor.model.summary()}
            return messages.encode(self._status() | summary)
        if command in ("freeze", "resume"):
            predictor.frozen = command == "freeze"
        elif predictor.model is None:
            raise ControlError("there is no model yet: its widths come from the first messages")
        elif command == "set":
            self._set(request.get("name"), request.get("value"))
        elif command == "snapshot":
            yield from self._snapshot()
        elif command == "swap":
            yield from self._swap(request.get("snapshot"))
        else:
            still = snapshot.detached(predictor.model)
            return (yield from _result(self._helper.submit(_fetched, still)))
        log.info("done on request: %s", command)
        return messages.encode({})

    def _set(self, name: Any, value: Any) -> None:
        rates = getattr(self._predictor.model, "rates", ())
        if name not in rates:
            known = ", ".join(rates) or "none"
            raise ControlError(f"{reprlib.repr(name)} is not a rate; this model's are: {known}")
        if type(value) not in (int, float):
            raise ControlError(f"{name} is {reprlib.repr(value)}, but must be a number")
        setattr(self._predictor.model, name, value)
        self._predictor.revision += 1

    def _snapshot(self) -> Task:
        if self._saver is None:
            raise ControlError("the node runs without --snapshot: use fetch instead")
        while self._saver.busy:
            yield
        yield from _result(self._saver.save())

    def _swap(self, data: Any) -> Task:
        if type(data) is not bytes:
            raise ControlError("the request needs the bytes of a snapshot under `snapshot`")
        new = yield from _result(self._helper.submit(_loaded, data))
        old = self._predictor.model
        if _kind(new) != _kind(old):
            raise ControlError(f"the new model is {_kind(new)}, but must be {_kind(old)}")
        new.bind_names(old.input_names, old.output_names)
        new.apply([0.0] * new.n_inputs)  # an LLM without units raises
        new.origin = old.origin  # so that the node restarts with the command that started it
        self._predictor.adopt(new)


def _result(future: "Future[Any]") -> Task:
    while not future.done():
        yield
    return future.result()


def _loaded(data: bytes) -> Model:
    model = snapshot.loads(data)
    relaying(model.state)  # which may compile
    return model


def _fetched(model: Model) -> bytes:
    return messages.encode({"snapshot": snapshot.dumps(model)})


def _kind(model: Model) -> str:
    return f"{type(model).__name__}({model.n_inputs}, {model.n_outputs})"
