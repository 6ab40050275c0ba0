"""Whatever befalls RabbitMQ, Redis or the network, the run ends as the embedded one does, with nobody restarted."""

import random
import signal
import time
from contextlib import closing

import msgspec
import pika
import pytest
from pika.adapters.thread_safe_connection import Connection

from cluster.cable import Cable
from cluster.foragers import HELD_AT, INTERVALS, assert_ends_well, assert_same
from cluster.harness import eventually, kill, start_again
from dgsim_shared.cluster import messages as control
from dgsim_shared.records.steering import Steering
from dgsim_shared.records.tasks import Failure
from dgsim_stdb.runfile.file import RunFile


@pytest.fixture
def cluster(cluster):
    yield cluster
    assert all(process.poll() is None for processes in cluster.processes.values() for process in processes)


def test_rabbitmq_is_killed_and_started_again(cluster, broker_server, foragers, embedded):
    client, _ = foragers.submit_and_hold()
    kill(broker_server)
    foragers.release()
    eventually(lambda: "waiting: Lost the broker" in foragers.said())
    start_again(broker_server)
    assert_ends_well(client, cluster, foragers, embedded)


def test_redis_is_killed_and_comes_back_empty(cluster, redis_server, foragers, embedded):
    client, _ = foragers.submit_and_hold("--keep-every", "2")
    kill(redis_server)
    foragers.release()
    eventually(lambda: "waiting: Can't reach Redis" in foragers.said())
    start_again(redis_server)
    assert_ends_well(client, cluster, foragers, embedded)


def test_redis_is_emptied_again_and_again(cluster, foragers, embedded):
    client, pauses = foragers.submit("--chunk-size", "3", "--pace", "4"), random.Random(0)
    for _ in range(4):
        eventually(lambda: cluster.keys() > pauses.randrange(100, 400) or client.poll() is not None)
        for node in cluster.nodes:
            node.flushdb()
    assert_ends_well(client, cluster, foragers, embedded)
    assert foragers.record().generation > 2


def test_a_run_waits_while_redis_is_full_and_says_why(cluster, foragers, embedded):
    client, _ = foragers.submit_and_hold()
    try:
        for node in cluster.nodes:
            node.config_set("maxmemory", 1)
        foragers.release()
        eventually(lambda: "is full" in foragers.said())
        (run,) = eventually(lambda: [run for run in cluster.status().runs if "is full" in (run.waiting or "")])
        assert (run.status, run.interval) == ("waiting", HELD_AT)
    finally:
        for node in cluster.nodes:
            node.config_set("maxmemory", 0)
    assert_ends_well(client, cluster, foragers, embedded)


def test_damaged_blobs_are_never_used(cluster, foragers, embedded):
    client, _ = foragers.submit_and_hold("--keep-every", "100")
    cluster.scale(worker=0)  # a new worker has no cache
    for key in set(cluster.redis.scan_iter(f"dgsim:*:{HELD_AT}-*")):
        if (data := cluster.redis.get(key)) and len(data) % 8 == 0:  # stdb may be trimming the interval's parcels
            cluster.redis.set(key, bytes([data[0] ^ 1]) + data[1:], xx=True)
    cluster.scale(worker=1)
    assert_ends_well(client, cluster, foragers, embedded)
    assert any("is damaged" in line and foragers.record().id in line for line in cluster.log().splitlines())


def test_a_failover_that_loses_the_last_commit_does_not_shorten_the_run(cluster, foragers, embedded):
    client, _ = foragers.submit_and_hold()
    (stdb,) = cluster.processes["stdb"]
    (versions,) = cluster.redis.scan_iter("dgsim:*:versions")
    stdb.send_signal(signal.SIGSTOP)
    try:
        foragers.release()
        eventually(lambda: cluster.redis.zremrangebyscore(versions, INTERVALS, INTERVALS))
    finally:
        stdb.send_signal(signal.SIGCONT)
    assert_ends_well(client, cluster, foragers, embedded)


def test_a_managed_redis_may_keep_its_limit_to_itself(cluster, foragers, embedded, monkeypatch):
    with closing(Cable(cluster.settings["DGSIM_STORE"])) as managed:
        managed.edited = lambda data: data.replace(b"maxmemory:", b"withdrawn:")
        monkeypatch.setitem(cluster.settings, "DGSIM_STORE", managed.url)
        cluster.scale(stdb=0)
        cluster.add("stdb")
        assert_same(foragers.run().path, embedded)
        store = cluster.status().store
        assert store.used_bytes > 0 and store.limit_bytes is None


def test_repeated_late_and_malformed_messages_change_nothing(cluster, foragers, embedded):
    client, _ = foragers.submit_and_hold("--chunk-size", "7")
    with RunFile.open(cluster.runs / f"{foragers.record().id}.dgsim") as file:
        record = file.record()
    run, now = record.id, record.generation
    to_coordinator = [
        control.Begin(record, Steering()),
        control.Saved(run, now, 0, Steering()),
        control.Saved(run, now - 1, 99, Steering(stop=True)),
        Failure(run, now - 1, 1, "from an earlier generation"),
        Failure(run, now, 1, "for no task"),
    ]
    to_stdb = [control.Ended(run, now - 1, "failed", "long ago"), control.Progress(run, now, 1, None, True, None)]
    with Connection(pika.URLParameters(cluster.settings["DGSIM_BROKER"])) as connection:
        channel, repeated = connection.channel(), 0
        for queue, messages in ((control.COORDINATOR, to_coordinator), (control.STDB, to_stdb), (control.TASKS, [])):
            bodies = list(map(msgspec.msgpack.encode, messages))
            for body in [*bodies, *(body[:-3] for body in bodies), b"", b"\xc1", b"{}", b"\x81\xa4type\xa4Task"]:
                channel.basic_publish("", queue.name, body)
        foragers.release()
        while client.poll() is None:  # every task that we catch is then done twice
            method, _, body = channel.basic_get(control.TASKS.name, auto_ack=True)
            for _ in range(2 if method else 0):
                channel.basic_publish("", control.TASKS.name, body)
            repeated += bool(method)
            eventually(lambda: cluster.broker.load(control.TASKS).waiting < 8)
            time.sleep(0.02)
    assert repeated
    assert_ends_well(client, cluster, foragers, embedded)
    assert foragers.record().generation == now
