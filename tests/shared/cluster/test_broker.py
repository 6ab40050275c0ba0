import time

import pika
import pytest
from msgspec import Struct
from pika.adapters.thread_safe_connection import Connection

from cluster.harness import eventually
from dgsim_shared.cluster.broker import MAX_MESSAGE_BYTES, Broker, TooLargeError
from dgsim_shared.cluster.queue_kind import Queue
from dgsim_shared.records.ids import new_id


class Note(Struct):
    text: str


@pytest.fixture
def raw(broker_url):
    with Connection(pika.URLParameters(broker_url)) as connection:
        yield connection.channel()


@pytest.fixture
def notes(raw):
    queue = Queue(f"test.{new_id()}", Note, work=True)
    yield queue
    raw.queue_delete(queue.name)


@pytest.fixture
def broker(broker_url, notes):
    with Broker(broker_url) as broker:
        yield broker


def receive(broker):
    return eventually(lambda: broker.receive(0.05))


def test_work_that_was_not_acknowledged_goes_to_the_next_listener(broker_url, broker, notes):
    with Broker(broker_url) as first:
        first.listen(notes, prefetch=1)
        broker.send(notes, Note("done"))
        broker.send(notes, Note("dropped"))
        receive(first).acknowledge()
        assert receive(first).message == Note("dropped")
    broker.listen(notes, prefetch=1)
    assert receive(broker).message == Note("dropped")


def test_malformed_messages_are_logged_and_dropped(broker, notes, raw, caplog):
    broker.listen(notes, prefetch=1)
    malformed = [b"", b"\xc1", b"\x81\xa4text\x01", b"\x81\xa4text\xa1\xff", b"\x81\xa1x" + b"\x91" * 100_000]
    for body in [*malformed, b"\x81\xa4text\xa2ok"]:
        raw.basic_publish("", notes.name, body)
    assert receive(broker).message == Note("ok")
    assert caplog.text.count("Dropped a malformed message") == len(malformed)


def test_a_listener_carries_on_after_its_queue_is_deleted(broker, notes, raw):
    broker.listen(notes, prefetch=1)
    raw.queue_delete(notes.name)
    eventually(lambda: broker.receive(0.05) or broker.load(notes).listeners)
    broker.send(notes, Note("again"))
    assert receive(broker).message == Note("again")


def test_a_long_task_keeps_its_connection(broker_url, notes):
    with Broker(f"{broker_url}/?heartbeat=1") as broker:
        broker.listen(notes, prefetch=1)
        broker.send(notes, Note("slow"))
        delivery = receive(broker)
        time.sleep(4.5)  # RabbitMQ hangs up after three silent seconds
        delivery.acknowledge()
        broker.send(notes, Note("next"))
        assert receive(broker).message == Note("next")


def test_a_message_over_the_limit_is_refused_before_it_closes_the_channel(broker, notes):
    with pytest.raises(TooLargeError, match="16 at most"):
        broker.send(notes, Note("x" * MAX_MESSAGE_BYTES))
    assert broker.load(notes).waiting == 0
