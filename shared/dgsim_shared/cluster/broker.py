"""Typed messages over RabbitMQ. This is the only module that knows pika.

Queues are durable and classic, and messages transient: whoever needs an answer asks again. So an outage is only a time
in which messages are lost, and a `Broker` connects again by itself. pika's threads only put deliveries in an inbox, so
no work holds up a heartbeat, and no exception is swallowed in a callback.

While RabbitMQ is short of disk or memory, it reads no more from a connection that has published. Such an alarm is an
outage too, but the connection is kept, since RabbitMQ says on it when the alarm is over.
"""

import logging
import queue
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event, RLock, Thread
from typing import Any, NamedTuple, Self

import msgspec
import pika
from pika import exceptions
from pika.adapters.thread_safe_connection import Channel, Connection

from dgsim_shared.cluster.queue_kind import Queue
from dgsim_shared.cluster.settings import address_of, why_distrusted
from dgsim_shared.errors import InputError, RunError

HEARTBEAT_S = 5
CONNECT_TIMEOUT_S = 5
ALARM_WAIT_S = 1.0
MAX_MESSAGE_BYTES = 16 * 2**20
"""RabbitMQ 4's limit, over which it closes the channel."""
UNHEARD_TTL_MS = 10_000
RETRY_S = 0.5
BROADCASTS = "dgsim.broadcasts"
MALFORMED = (msgspec.DecodeError, UnicodeError, RecursionError)
"""What decoding raises for bytes that are no message."""

log = logging.getLogger(__name__)


class BrokerError(RunError):
    """The broker can't be reached, or has ended the connection."""


class TakenError(BrokerError):
    """Someone else listens to a queue that may have one listener."""


class TooLargeError(RunError):
    """A message is more than the broker carries."""


class Load(NamedTuple):
    listeners: int
    waiting: int
    """Messages that no listener has been given."""


class Delivery(NamedTuple):
    message: Any
    acknowledge: Callable[[], None]
    """Takes the message off a work queue."""
    is_repeat: bool
    """An earlier listener took it, and went without acknowledging it."""


class Broker:
    """One connection at a time, which listens to at most one kind of queue. Any thread may call it."""

    def __init__(self, url: str) -> None:
        """The first connection must succeed."""
        self._lost: str | None = None
        self.listens = 0
        """How often listening has begun. Between two times, someone else may have had the queue."""
        self._address, self._parameters = address_of(url), _parameters(url)
        self._inbox: queue.SimpleQueue[tuple[Channel, Any, bytes]] = queue.SimpleQueue()
        self._lock = RLock()
        self._source: Queue | None = None
        self._listening: Channel | None = None
        self._retry_at_s = 0.0
        self._connect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._retry_at_s, self._lost = float("inf"), "The connection to the broker is closed."
            self._connection.abort(timeout=0 if self.alarm else CONNECT_TIMEOUT_S)

    @contextmanager
    def closed_unawaited(self) -> Iterator[Self]:
        """For a `with` block that leaves no message on its way. pika sleeps 50 ms for each channel that it closes."""
        try:
            yield self
        finally:
            Thread(target=self.__exit__, name="dgsim-hang-up").start()

    @property
    def alarm(self) -> str | None:
        """What the broker is short of, in a sentence. It tells only those who have sent something."""
        if not (self._short_of and self._connection.is_open):
            return None
        return (
            f"The broker at {self._address} has raised an alarm, and carries nothing until it is over: it is "
            f"{self._short_of}. Make room on its machine."
        )

    @property
    def outage(self) -> str | None:
        return self.alarm or self._lost

    @property
    def is_listening(self) -> bool:
        channel = self._listening
        return channel is not None and channel.is_open and self._connection.is_open

    def listen(self, source: Queue, prefetch: int = 0, own: Queue | None = None) -> None:
        """Begin to take messages. `prefetch` is how many of a work queue's may be unacknowledged at once.

        `own` is a second work queue, for this listener alone.
        After a `TakenError`, `receive` goes on trying for the queue.
        """
        self._own = [own] if own else []
        self._source, self._prefetch, self._decoder = source, prefetch, msgspec.msgpack.Decoder(source.messages)
        self._listen(source)

    def stop_listening(self) -> None:
        """What has been delivered can still be received and acknowledged."""
        with self._lock, suppress(BrokerError), self._translated():
            self._source = None
            if self._listening and self.is_listening:
                for consumer in self._consumers:
                    self._listening.basic_cancel(consumer)

    def receive(self, timeout_s: float) -> Delivery | None:
        """The next message. None if none comes in time, or if it is malformed."""
        if self._source and not self.is_listening and time.monotonic() >= self._retry_at_s:
            with suppress(BrokerError):
                self._listen(self._source)
        try:
            channel, method, body = self._inbox.get(timeout=max(timeout_s, 0))
        except queue.Empty:
            return None
        if not channel.is_open:  # it has gone back to its queue, or is from before an outage
            return None
        acknowledge = partial(self._acknowledge, channel, method.delivery_tag)
        try:
            return Delivery(self._decoder.decode(body), acknowledge, method.redelivered)
        except MALFORMED as error:
            log.warning("Dropped a malformed message: %.200s", error)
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
        """It is lost in an outage, or if the queue does not exist: `load` or `listen` makes it."""
        self._publish("", target.name, message)

    def broadcast(self, message: msgspec.Struct) -> None:
        self._publish(BROADCASTS, "", message)

    def load(self, target: Queue) -> Load:
        """Raises `BrokerError` in an outage."""
        with self._translated():
            return _declare(self._channel(), target)

    def ask_for_alarm(self) -> str | None:
        """Send a message to nowhere, and wait a moment for the broker to object."""
        with suppress(BrokerError), self._translated():
            self._channel().basic_publish("", "", b"")
        deadline_s = time.monotonic() + ALARM_WAIT_S
        while not self.alarm and time.monotonic() < deadline_s:
            time.sleep(0.02)
        return self.alarm

    def purge(self, target: Queue) -> None:
        with suppress(BrokerError), self._translated():
            _declare(channel := self._channel(), target)
            channel.queue_purge(target.name)

    def _connect(self) -> None:
        self._closed_because: BaseException | None = None
        self._short_of: str | None = None
        try:
            self._connection = Connection(
                self._parameters, on_close_callback=self._on_close, timeout=CONNECT_TIMEOUT_S, work_queue_maxsize=0
            )
        except Exception as error:  # pika raises whatever stopped it, of several unrelated families
            raise BrokerError(_why_not_connected(self._address, error)) from None
        with self._translated():
            self._connection.add_on_connection_blocked_callback(self._on_alarm)
            self._connection.add_on_connection_unblocked_callback(self._on_alarm)
            self._sending = self._connection.channel()
            self._sending.exchange_declare(BROADCASTS, "fanout", durable=True)

    def _channel(self) -> Channel:
        """The one for sending, on a new connection if need be. pika only logs a publish on a closed channel."""
        if alarm := self.alarm:
            raise BrokerError(alarm)
        with self._lock:
            if self._lost or not (self._sending.is_open and self._connection.is_open):
                if self._lost is None:
                    self._lose(exceptions.ChannelWrongStateError("it closed the channel"))
                elif time.monotonic() < self._retry_at_s:
                    raise BrokerError(self._lost)
                self._listening = None
                try:
                    self._connection.abort(timeout=1)
                    self._connect()
                except BrokerError:
                    self._retry_at_s = time.monotonic() + RETRY_S
                    raise BrokerError(self._lost) from None
                self._lost = None
                log.info("The broker is back.")
            return self._sending

    def _lose(self, error: BaseException) -> None:
        self._lost = self._why_lost(error)
        log.warning("%s. Connecting again.", self._lost)

    def _listen(self, source: Queue) -> None:
        """A deleted queue ends consuming, and `consumer_timeout` closes the channel, both without an exception."""
        with self._lock, self._translated():
            if self.is_listening:
                return
            others = _declare(self._channel(), source).listeners
            self._retry_at_s = time.monotonic() + RETRY_S
            taken = TakenError(f"Another {source.name} service is already running at {self._address}.")
            if others and not source.work:
                raise taken
            channel = self._connection.channel()
            if source.hears_broadcasts:
                channel.queue_bind(source.name, BROADCASTS, "")
            channel.basic_qos(prefetch_count=self._prefetch)
            channel.add_on_cancel_callback(lambda _: channel.abort())
            try:
                for own in self._own:  # after a cut it is refused, until the broker has dropped the old connection
                    _declare(channel, own)
                self._consumers = [
                    channel.basic_consume(each.name, self._on_message, auto_ack=not each.work, exclusive=not each.work)
                    for each in (*self._own, source)
                ]
            except exceptions.ChannelClosedByBroker as error:
                if "exclusive use" not in error.reply_text:
                    raise
                raise taken from None
            except TimeoutError as error:  # it may yet be granted, and this connection would then block the queue
                self._lose(error)
                raise
            self._listening, self._acknowledges = channel, source.work
            self.listens += 1

    def _publish(self, exchange: str, key: str, message: msgspec.Struct) -> None:
        body = msgspec.msgpack.encode(message)
        if len(body) > MAX_MESSAGE_BYTES:
            raise TooLargeError(
                f"A {type(message).__name__} message takes {len(body) / 2**20:.0f} MiB, and the broker carries 16 at "
                "most. Raise --chunk-size, so that there are fewer chunks to list."
            )
        with suppress(BrokerError), self._translated():
            self._channel().basic_publish(exchange, key, body)

    def _acknowledge(self, channel: Channel, tag: int) -> None:
        if self._acknowledges and channel.is_open:
            with suppress(BrokerError), self._translated():
                channel.basic_ack(tag)

    def _on_message(self, channel: Channel, method: Any, _properties: object, body: bytes) -> None:
        self._inbox.put((channel, method, body))

    def _on_close(self, _connection: object, reason: BaseException) -> None:
        self._closed_because = reason

    def _on_alarm(self, _connection: object, frame: Any) -> None:
        """Its start has a reason, such as "low on disk", and its end has none."""
        self._short_of = getattr(frame.method, "reason", None)
        if not (self._source and self._source.private):  # a client tells its user itself
            log.warning("%s", self.alarm or "The broker's alarm is over.")

    def _why_lost(self, error: BaseException) -> str:
        reason = self._closed_because or error
        is_silent = isinstance(reason, exceptions.AMQPHeartbeatTimeout | TimeoutError)
        cause = getattr(reason, "reply_text", None) or ("it fell silent" if is_silent else "the connection broke")
        return f"Lost the broker at {self._address}: {cause}"

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.AMQPError, OSError) as error:
            raise BrokerError(self.alarm or self._why_lost(error)) from None


def _parameters(url: str) -> pika.URLParameters:
    try:
        parameters = pika.URLParameters(url)
    except (TypeError, ValueError, SyntaxError, OSError):
        raise InputError(
            "DGSIM_BROKER has a user with no password, or an option after `?` that pika does not accept."
        ) from None
    if parameters.heartbeat is None:
        parameters.heartbeat = HEARTBEAT_S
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
    if isinstance(error, ssl.SSLCertVerificationError):
        return why_distrusted(f"the broker at {address}", error)
    if isinstance(error, OSError):
        cause = error.strerror or str(error)
    else:
        cause = "what answers there is not RabbitMQ, or differs about TLS"
    return f"Can't reach the broker at {address}: {cause}. Check DGSIM_BROKER, or start a cluster with `dgsim up`."


def _wrapped(error: BaseException) -> list[object]:
    return [*error.args, *getattr(error, "exceptions", ()), getattr(error, "exception", None)]
