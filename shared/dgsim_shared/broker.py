"""Typed messages over RabbitMQ. This is the only module that knows pika.

Queues are durable and classic, and messages transient: whoever needs an answer asks again. pika's threads only put
deliveries in an inbox, so a long task never holds up a heartbeat, and no exception is swallowed in a callback.
"""

import logging
import queue
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from threading import Event, Lock
from typing import Any, NamedTuple, Self

import msgspec
import pika
from pika import exceptions
from pika.adapters.thread_safe_connection import Channel, Connection

from dgsim_shared.errors import InputError, RunError
from dgsim_shared.settings import address_of

HEARTBEAT_S = 10
CONNECT_TIMEOUT_S = 5
BLOCKED_TIMEOUT_S = 30
MAX_MESSAGE_BYTES = 16 * 2**20
"""RabbitMQ 4's limit, over which it closes the channel."""
UNHEARD_TTL_MS = 10_000

log = logging.getLogger(__name__)


class BrokerError(RunError):
    """The broker can't be reached, or has ended the connection."""


class TooLargeError(RunError):
    """A message is more than the broker carries."""


@dataclass(frozen=True)
class Queue:
    name: str
    messages: Any
    """The type, or the union of tagged types, that it carries."""
    work: bool = False
    """Many may listen, and a message stays until it is acknowledged. Otherwise one does, and unheard ones expire."""
    private: bool = False
    """It goes with the connection that listens to it."""


class Load(NamedTuple):
    listeners: int
    waiting: int
    """Messages that no listener has been given."""


class Delivery(NamedTuple):
    message: Any
    acknowledge: Callable[[], None]
    """Takes the message off a work queue."""


class Broker:
    """One connection, which listens to at most one queue. Any thread may call it."""

    def __init__(self, url: str) -> None:
        self._address = address_of(url)
        self._inbox: queue.SimpleQueue[tuple[Channel, int, bytes]] = queue.SimpleQueue()
        self._lock = Lock()
        self._closed_because: BaseException | None = None
        self._cancelled = False
        parameters = _parameters(url)
        try:
            self._connection = Connection(
                parameters, on_close_callback=self._on_close, timeout=CONNECT_TIMEOUT_S, work_queue_maxsize=0
            )
        except Exception as error:  # pika raises whatever stopped it, of several unrelated families
            raise BrokerError(_why_not_connected(self._address, error)) from None
        with self._translated():
            self._sending = self._connection.channel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close(timeout=CONNECT_TIMEOUT_S)

    def listen(self, source: Queue, prefetch: int = 0) -> None:
        """Begin to take messages. `prefetch` is how many of a work queue's may be unacknowledged at once."""
        self._source, self._prefetch, self._cancelled = source, prefetch, False
        self._decoder = msgspec.msgpack.Decoder(source.messages)
        with self._translated():
            self._listening = self._connection.channel()
            _declare(self._listening, source)
            self._listening.basic_qos(prefetch_count=prefetch)
            self._listening.add_on_cancel_callback(self._on_cancel)
            try:
                self._listening.basic_consume(
                    source.name, self._on_message, auto_ack=not source.work, exclusive=not source.work
                )
            except exceptions.ChannelClosedByBroker as error:
                if "exclusive use" not in error.reply_text:
                    raise
                raise BrokerError(f"Another {source.name} service is already running at {self._address}.") from None

    def receive(self, timeout_s: float) -> Delivery | None:
        """The next message. None if none comes in time, or if it is malformed."""
        try:
            channel, tag, body = self._inbox.get(timeout=max(timeout_s, 0))
        except queue.Empty:
            self._keep_listening()
            return None
        acknowledge = partial(self._acknowledge, channel, tag)
        try:
            return Delivery(self._decoder.decode(body), acknowledge)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            log.warning("Dropped a malformed message from %s: %.200r", self._source.name, str(error))
            acknowledge()
            return None

    def serve(self, handle: Callable[[Any], None], tick: Callable[[], None], tick_s: float, stop: Event) -> None:
        """Handle messages, with a tick after every `tick_s` of them, all on this thread, until `stop` is set."""
        while not stop.is_set():
            tick()
            deadline = time.monotonic() + tick_s
            while (left_s := deadline - time.monotonic()) > 0:
                if delivery := self.receive(left_s):
                    handle(delivery.message)

    def send(self, target: Queue, message: msgspec.Struct) -> None:
        """It is lost if the queue does not exist: `load` or `listen` makes it."""
        body = msgspec.msgpack.encode(message)
        if len(body) > MAX_MESSAGE_BYTES:
            raise TooLargeError(
                f"A {type(message).__name__} message takes {len(body) / 2**20:.0f} MiB, and the broker carries 16 at "
                "most. Raise --chunk-size, so that there are fewer chunks to list."
            )
        with self._translated():
            # pika only logs a publish on a closed channel.
            if not self._sending.is_open:
                raise exceptions.ChannelWrongStateError("it closed the channel")
            self._sending.basic_publish("", target.name, body)

    def load(self, target: Queue) -> Load:
        with self._translated():
            return _declare(self._sending, target)

    def purge(self, target: Queue) -> None:
        with self._translated():
            _declare(self._sending, target)
            self._sending.queue_purge(target.name)

    def _keep_listening(self) -> None:
        """A deleted queue ends consuming, and `consumer_timeout` closes the channel, both without an exception."""
        with self._lock, self._translated():
            if self._cancelled or not self._listening.is_open:
                self._listening.abort()
                self.listen(self._source, self._prefetch)
                log.warning("The broker stopped delivering from %s. Listening again.", self._source.name)

    def _acknowledge(self, channel: Channel, tag: int) -> None:
        if self._source.work and channel.is_open:
            with self._translated():
                channel.basic_ack(tag)

    def _on_message(self, channel: Channel, method: Any, _properties: object, body: bytes) -> None:
        self._inbox.put((channel, method.delivery_tag, body))

    def _on_cancel(self, _frame: object) -> None:
        self._cancelled = True

    def _on_close(self, _connection: object, reason: BaseException) -> None:
        self._closed_because = reason

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.AMQPError, OSError) as error:
            reason = self._closed_because or error
            if isinstance(reason, exceptions.ConnectionBlockedTimeout):
                raise BrokerError(f"The broker at {self._address} is short of disk space or memory.") from None
            cause = getattr(reason, "reply_text", None) or str(reason) or type(reason).__name__
            raise BrokerError(f"Lost the broker at {self._address}: {cause}") from None


def _parameters(url: str) -> pika.URLParameters:
    try:
        parameters = pika.URLParameters(url)
    except (TypeError, ValueError, SyntaxError, OSError):
        raise InputError(
            "DGSIM_BROKER has a user with no password, or an option after `?` that pika does not accept."
        ) from None
    if parameters.heartbeat is None:
        parameters.heartbeat = HEARTBEAT_S
    if parameters.blocked_connection_timeout is None:
        parameters.blocked_connection_timeout = BLOCKED_TIMEOUT_S
    return parameters


def _declare(channel: Channel, target: Queue) -> Load:
    """Never passively, which closes the channel if the queue is missing."""
    arguments = {"x-queue-type": "classic"} | ({} if target.work else {"x-message-ttl": UNHEARD_TTL_MS})
    declared = channel.queue_declare(
        target.name, durable=not target.private, exclusive=target.private, arguments=arguments
    )
    return Load(declared.method.consumer_count, declared.method.message_count)


def _why_not_connected(address: str, error: BaseException) -> str:
    # pika nests the socket's error in one wrapper for each layer that it passed through.
    while inner := next((part for part in _wrapped(error) if isinstance(part, BaseException)), None):
        error = inner
    if isinstance(error, exceptions.ProbableAuthenticationError):
        return f"The broker at {address} refused the user name or password. Check DGSIM_BROKER."
    if isinstance(error, exceptions.ProbableAccessDeniedError):
        return f"The broker at {address} has no such virtual host for this user. Check DGSIM_BROKER."
    if isinstance(error, OSError):
        cause = error.strerror or str(error)
    else:
        cause = "what answers there is not RabbitMQ, or differs about TLS"
    return f"Can't reach the broker at {address}: {cause}. Check DGSIM_BROKER, or start a cluster with `dgsim up`."


def _wrapped(error: BaseException) -> list[object]:
    return [*error.args, *getattr(error, "exceptions", ()), getattr(error, "exception", None)]
