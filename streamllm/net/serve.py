"""Assembling a node, running it until a signal, and taking it down in order."""

import gc
import signal
import sys
from contextlib import ExitStack

import zmq

from streamllm.net.control import Controller, control_socket
from streamllm.net.errors import log
from streamllm.net.messages import PING
from streamllm.net.node import Feed, Node
from streamllm.net.predictor import Predictor
from streamllm.net.sample_feed import SampleFeed
from streamllm.net.saver import Saver
from streamllm.net.settings import Settings
from streamllm.net.signal_feed import SignalFeed
from streamllm.net.sockets import Publisher, Subscriber
from streamllm.net.store import Store
from streamllm.net.systemd import Supervisor

SWITCH_INTERVAL = 20e-6  # seconds for which another thread may keep the GIL from the loop


def serve(settings: Settings) -> None:
    """Print `ready`, and serve until SIGINT, SIGTERM or SIGHUP. It takes over the process."""
    with ExitStack() as stack:
        store = stack.enter_context(Store(settings.snapshot)) if settings.snapshot else None
        model = settings.first_model(store)

        context, security = stack.enter_context(zmq.Context()), settings.security
        stack.enter_context(security.guarding(context))
        outlet = stack.enter_context(Publisher(settings.pub, security=security, context=context))
        predictor = Predictor(outlet.send_frame, settings.new_model, settings.policy)
        if model is not None:
            predictor.adopt(model)
        feed = _feed(settings, predictor)
        # Subscriptions travel in order, so whoever is heard on `ping` is heard on all.
        inlet = Subscriber(settings.sub, [*feed.topics, PING], security, context)
        node = Node(stack.enter_context(inlet), outlet, feed, predictor)
        log.info(
            "subscribing at %s, publishing at %s", ", ".join(inlet.addresses), *outlet.addresses
        )
        if line := settings.control and control_socket(settings.control, context, security):
            stack.enter_context(line)
            log.info("taking control requests at %s", *line.addresses)

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, node.stop)
        if store:
            node.saver = Saver(store, predictor, settings.snapshot_interval)
            stack.callback(node.saver.close)
        if line:
            node.chores.append(Controller(line, predictor, node.saver, node.status).tend)
        supervisor = Supervisor()
        node.chores.append(supervisor.tend)

        sys.setswitchinterval(SWITCH_INTERVAL)
        gc.freeze()  # a collection of Numba's objects would take tens of milliseconds
        print("ready", flush=True)
        supervisor.notify("READY=1")
        node.run(settings.spin, settings.latest)
        supervisor.notify("STOPPING=1")


def _feed(settings: Settings, predictor: Predictor) -> Feed:
    if settings.selections:
        return SignalFeed(predictor, settings.selections, settings.latest)
    return SampleFeed(predictor, settings.learn_if, settings.label_buffer)
